/*
 * Lets Java code count untimed calls by itself, so that the JIT can inline the probes.
 *
 * CalltimeProbes.java works on the thread's record through Unsafe, as a native stub does (see
 * segment/thread.h): it finds the edge in the top frame's row, takes one from its credit, and
 * pushes a frame. In the place of a stack pointer the frame has a mark made from the method's id.
 * Whenever something is amiss the probe calls its native method, which is always right.
 *
 * This module supplies what Java code cannot find alone:
 *
 * - the layout of the agent's structures, as constants;
 * - each method's *key*, which holds its function and column. Keys are in a stable array, so the
 *   JIT makes constants of them too;
 * - each thread's record, in a *slot* that is chosen by the Java thread's id and names its owner.
 *   A thread that owns no slot, or has closed it, takes the slow way.
 *
 * A probe's time is mostly that of the chain of loads that leads to its edge, so a slot also caches
 * the top frame's row. The probes keep it up to date. Other code that opens or closes a call must
 * have it forgotten. The stubs of --native cannot, so with them the cache is not read.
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
/* False where every call must reach the agent, as under --time-all or a D script. */
bool inline_probes_are_used(void);
/* Whether a frame of this method is part of a probe. */
bool inline_probes_include(jmethodID method);

/* Adding a key does not call the JVM. It takes effect when any thread next publishes. */
void inline_probes_add_key(uint32_t id, uint32_t function);
void inline_probes_publish_keys(JNIEnv *jni);

/* The calling system thread now runs the Java thread with this id; none if it is 0. */
void inline_probes_bind(uint64_t java_id);
/* Whether the calling thread's next probes may pass the adapter by. They may after a bind. */
void inline_probes_allow(bool is_allowed);
/* The calling thread's top frame has changed, so its next probe must take the slow way. */
void inline_probes_forget_row(void);
