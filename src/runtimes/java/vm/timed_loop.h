/* Times a piece of Java code, for calibration. */
#pragma once

#include "runtimes/java/vm/jvm.h"

/* The static method takes a number of steps. Returns the picoseconds for each step in the fastest
 * round, as at a pace of PACE_ONE. An exception ends the rounds, and is left pending. */
uint32_t timed_loop_run(JNIEnv *jni, jclass class, const char *name, int rounds);
