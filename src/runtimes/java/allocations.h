/* Every object that Java code makes: obj-new rows with --allocations, and the object-alloc probe.
 */
#pragma once

#include "runtimes/java/vm/jvm.h"

/* At a launch, before the JVM has any thread. */
void allocations_prepare(void);
/* Does nothing unless the rows or the probe are wanted. */
void allocations_begin(JNIEnv *jni);
