/*
 * The hotspot provider's method-entry and method-return. Scripts count on one return for each
 * entry, but an exception can end a constructor with no `leave`. So each thread keeps its open
 * calls, and the caller's next probe fires the returns that were missed.
 *
 * Each function does nothing for a method that has no names in the method table.
 */
#pragma once

#include "runtimes/java/vm/jvm.h"

bool method_probes_wanted(void);

void method_probes_enter(JNIEnv *jni, uint32_t id);
void method_probes_leave(JNIEnv *jni, uint32_t id);
void method_probes_caught(JNIEnv *jni, uint32_t id);
