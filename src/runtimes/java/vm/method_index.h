/* From a method that the JVM names to the id that its class file gave it. */
#pragma once

#include "runtimes/java/classfile/class_file.h"
#include "runtimes/java/vm/jvm.h"

void method_index_add(const struct class_file *file, const struct class_method *method,
                      uint32_t id);
/* Returns 0 if it was not added. */
uint32_t method_index_find(JNIEnv *jni, jmethodID method);
void method_index_clear(void);
