/*
 * Lets a probe tell whether a class overrides a method of Object. HotSpot keeps a table of virtual
 * methods after each class's own structure, and a method has the same place in all of them.
 */
#pragma once

#include "runtimes/java/classfile/bytes.h"
#include "runtimes/java/vm/jvm.h"

void vtables_begin(JNIEnv *jni);

/* The place of Object's hashCode or clone, from the start of a class's structure; otherwise 0. */
uint16_t vtables_offset(struct span method_name);
/* The address of Object's structure. */
uint64_t vtables_object_class(void);
/* Where a java.lang.Class holds the address of its structure. */
uint64_t vtables_class_field(void);
