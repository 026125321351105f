/*
 * A method's *key* holds its function and its column in a row of edges. Keys are in a stable array
 * of CalltimeProbes, by the method's id, so the JIT makes constants of them.
 */
#pragma once

#include "runtimes/java/vm/jvm.h"

/* Forgets the keys of any earlier measurement. */
void keys_begin(JNIEnv *jni, jclass probes_class);
/* Adding a key does not call the JVM. It takes effect when any thread next publishes. */
void keys_add(uint32_t id, uint32_t function);
void keys_publish(JNIEnv *jni);
