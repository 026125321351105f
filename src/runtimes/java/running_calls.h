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

enum running_calls_verdict {
    RUNNING_CALLS_HELD,    /* the call is not to be measured */
    RUNNING_CALLS_CURRENT, /* it can be entered */
    RUNNING_CALLS_STALE,   /* it can be entered after running_calls_update */
};

/* Before a call of `function` is entered. This does not touch the JVM. */
enum running_calls_verdict running_calls_judge(uint32_t function);
/* `new_frames` is how many of the thread's frames belong to that call and its probe. */
void running_calls_update(JNIEnv *jni, uint32_t function, int new_frames);
