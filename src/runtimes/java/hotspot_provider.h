/* The `hotspot` provider of D scripts. The rest is in method_probes.c, allocations.c and gc.c. */
#pragma once

#include "runtimes/java/vm/jvm.h"

/* Listens for the events of the probes that the script names, if there is a script. */
void hotspot_provider_begin(JNIEnv *jni);
