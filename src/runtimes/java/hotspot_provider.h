/* The `hotspot` provider of D scripts. Its gc probes are in collections.c. */
#pragma once

#include "runtimes/java/jvm.h"

/* Listens for the events of the probes that the script names, if there is a script. */
void hotspot_provider_begin(JNIEnv *jni);
bool hotspot_provider_wants_methods(void);
/* Does nothing for a method that has no names in the method table. */
void hotspot_provider_fire_method(JNIEnv *jni, enum script_probe probe, uint32_t id);
