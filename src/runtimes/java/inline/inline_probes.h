/*
 * Lets Java code count untimed calls by itself, so that the JIT can inline the probes.
 *
 * CalltimeProbes.java works on the thread's record through Unsafe, as a native stub does (see
 * segment/thread.h): it finds the edge in the top frame's row, takes one from its credit, and
 * pushes a frame. In the place of a stack pointer the frame has a mark made from the method's id.
 * Whenever something is amiss the probe calls its native method, which is always right.
 *
 * This folder supplies what Java code cannot find alone: the layout of the agent's structures, as
 * constants; each method's function (keys.h); and each thread's record (slots.h).
 */
#pragma once

#include "runtimes/java/vm/jvm.h"

/* CalltimeProbes.constant */
jlong JNICALL inline_probes_constant(JNIEnv *jni, jclass class, jstring name);

/* Call it before CalltimeProbes is initialized. Returns false if there is no memory. */
bool inline_probes_prepare(void);
/* Has the JIT compile the probes, if this measurement can use them. No class may have any yet. */
void inline_probes_begin(JNIEnv *jni, jclass probes_class, uint64_t java_id);
/* Once this returns, no probe touches the agent's memory again. */
void inline_probes_end(JNIEnv *jni);
/* Whether a frame of this method is part of a probe. */
bool inline_probes_include(jmethodID method);
