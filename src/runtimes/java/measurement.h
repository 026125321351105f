/* One period of measuring a JVM, from its start or an attach until calltime has gone. */
#pragma once

#include "runtimes/java/vm/jvm.h"

/*
 * Ends the last period if it is still on, and begins one that reports to `api`. It ends by itself,
 * with the classes restored, soon after the agent has finished. On failure it tells the user.
 */
bool measurement_begin(JavaVM *vm, JNIEnv *jni, const struct agent_api *api);
