/*
 * Counts the intrinsics that are called through a method reference, such as Math::min.
 *
 * The caller is then a hidden class that the JDK makes for the reference, and JVMTI shows an agent
 * no hidden class. So the native method that defines them is bound to a function that gives them
 * their probes first. A hidden class can never be restored, so this is not done after an attach.
 */
#pragma once

#include "runtimes/java/vm/jvm.h"

/* Before the loaded classes are instrumented. */
void lambdas_begin(JNIEnv *jni);
