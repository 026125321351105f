/*
 * Native methods have no bytecode, and a class that is loaded cannot be given a wrapper method. So
 * each is bound to a thunk that fires the probes around its real function.
 */
#pragma once

#include "runtimes/java/vm/jvm.h"

/* From now on, a method of method_index.h is measured when the JVM links it. */
void natives_begin(JNIEnv *jni, jclass binder_class);
/*
 * For methods that are linked already: gives thunks to those in the index, and their own
 * functions back to the others. The class must be retransformed next, which discards the compiled
 * code that has the old addresses.
 */
void natives_rebind(JNIEnv *jni, jclass class);
/* When this one method is next bound, it gets the replacement, and its own function is stored. */
void natives_intercept(jmethodID method, void *replacement, void **original);
