/*
 * Follows the calls that were running at an attach.
 *
 * A running call keeps its old code, which has no probes, so its return is never reported. The
 * adapter reads stacks instead. It reads those of all threads when measuring begins, so that a
 * thread that never reaches a probe still has rows. It reads one thread's stack again whenever a
 * new call begins directly under an old one, and closes the old calls that are no longer there.
 */
#pragma once

#include "runtimes/java/vm/jvm.h"

/* Around the rewriting of loaded classes. No call is measured between the two. */
void running_calls_hold(void);
void running_calls_release(JNIEnv *jni);
bool running_calls_held(void);

/* Whether a call of `function` can be entered with no update first. This does not touch the JVM. */
bool running_calls_known(uint32_t function);
/* `has_frame` is whether that call is on the thread's stack already. */
void running_calls_update(JNIEnv *jni, uint32_t function, bool has_frame);
/* Whether the thread's innermost call is an old one. This does not touch the JVM. */
bool running_calls_are_innermost(void);
