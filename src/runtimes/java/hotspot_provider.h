/* The `hotspot` provider of D scripts. The rest is in method_probes.c and gc.c. */
#pragma once

#include "runtimes/java/jvm.h"

/* At a launch, before the JVM has any thread. */
void hotspot_provider_prepare(void);
/* Listens for the events of the probes that the script names, if there is a script. */
void hotspot_provider_begin(JNIEnv *jni);
