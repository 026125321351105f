/* Recognising a language runtime from a program's dynamic symbols. */
#pragma once

#include "record/client.h"
#include "runtimes/runtime.h"

/* The runtime that this executable launches, or NULL. */
const struct runtime *runtimes_recognise(const struct binary *executable);
/* Appends a struct client_probe for each of its triggers that the module defines. */
void runtimes_add_triggers(const struct runtime *runtime, const struct binary *binary,
                           bool attached, GArray *probes);
bool runtimes_is_extension(const struct runtime *runtime, const struct binary *binary);
char *runtimes_adapter_path(const struct runtime *runtime);
