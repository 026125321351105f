/*
 * Native methods have no bytecode, and a class that is loaded cannot be given a wrapper method. So
 * each is bound to a thunk that fires the probes around its real function.
 */
#pragma once

#include "runtimes/java/classfile/class_file.h"
#include "runtimes/java/jvm.h"

void natives_begin(JNIEnv *jni, jclass binder_class);
/* Forgets the methods that were added. */
void natives_end(void);

/* From now on, the method is measured when the JVM links it. */
void natives_add(const struct class_file *file, const struct class_method *method, uint32_t id);
/*
 * For methods that are linked already: gives thunks to those that were added, and their own
 * functions back to the others. The class must be retransformed next, which discards the compiled
 * code that has the old addresses.
 */
void natives_rebind(JNIEnv *jni, jclass class);
