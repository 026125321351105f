/* The native side of CalltimeProbes.java: where a rewritten method's events reach the agent. */
#pragma once

#include "runtimes/java/vm/jvm.h"

/* Defines the classes if they are new, binds the probes for this session, and times them. */
bool probes_begin(JNIEnv *jni);
jclass probes_class(void);
jclass probes_binder_class(void);
/* What the JVM spends on getting into and out of the two probes of one call, in picoseconds. */
uint32_t probes_cost_ps(void);

/* Enters a method that has its frame, but has yet to reach its probe; and later silences that
 * probe. */
void probes_enter_early(JNIEnv *jni, uint32_t id);
void probes_skip_next_enter(void);

/* The events of native methods. */
void probes_enter(JNIEnv *jni, uint32_t id);
void probes_leave(JNIEnv *jni, uint32_t id);
