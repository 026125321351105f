/*
 * Calls that were running at an attach. They keep their old code, which has no probes, so the JVM
 * is asked for the stack instead: of all threads when measuring begins, and of one thread when one
 * of those calls seems to be making another. That shows which have returned.
 */
#pragma once

#include "runtimes/java/jvm.h"

/* Around the rewriting of loaded classes. No call is measured between the two. */
void running_calls_hold(void);
void running_calls_release(JNIEnv *jni);
bool running_calls_held(void);

/* Whether a call of `function` can be entered with no update first. This does not touch the JVM. */
bool running_calls_known(uint32_t function);
/* `new_frames` is how many of the thread's frames belong to that call and its probe. */
void running_calls_update(JNIEnv *jni, uint32_t function, int new_frames);
