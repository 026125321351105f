/* Tells the agent of the threads that are deadlocked, at an attach and when the JVM ends. */
#pragma once

#include "runtimes/java/vm/jvm.h"

void deadlocks_report(JNIEnv *jni);
