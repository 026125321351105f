/* What JVMTI tells of a class that is loaded, in the form of a class file with no code. */
#pragma once

#include "runtimes/java/classfile/class_file.h"
#include "runtimes/java/vm/jvm.h"

/*
 * Fills in the file's methods: their names, descriptors and access. It fails for a class that is
 * not linked yet. Either way they must be released.
 */
bool loaded_class_read_methods(struct class_file *file, jclass class);
/* Fills in the constants too, if the JVM gives them. */
void loaded_class_read_constants(struct class_file *file, jclass class);
void loaded_class_release(struct class_file *file);
