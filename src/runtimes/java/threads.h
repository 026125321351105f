/* Java's view of threads: their ids, and the virtual ones that come and go on a carrier. */
#pragma once

#include "runtimes/java/vm/jvm.h"

void threads_begin(JNIEnv *jni);
/* Thread.getId(), read without running Java code. It is 0 while the JVM is making the object. */
uint64_t threads_id(JNIEnv *jni, jthread thread);
uint64_t threads_current_id(JNIEnv *jni);
/* After an attach, a local reference to the current thread; NULL if it is virtual or a carrier. */
jthread threads_current_if_plain(JNIEnv *jni);
/* The kernel's id of a platform thread. It means nothing if the thread has ended. */
int32_t threads_system_id(JNIEnv *jni, jthread thread);
/* The id of the virtual thread that the calling thread carries, or 0. The JVM is not called. */
uint64_t threads_mounted_id(void);
/* Gives each thread the name that it has now. */
void threads_name_all(JNIEnv *jni);
