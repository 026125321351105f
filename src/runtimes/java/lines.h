/* Describes compiled code to the agent, for the time of each method and line: see segment/lines.h.
 */
#pragma once

#include "runtimes/java/vm/jvm.h"

/* Once the loaded classes have their probes. */
void lines_begin(void);
void lines_end(void);
/* `details` is what the JVM gives with the event for a compiled method. */
void lines_describe(const void *code, const void *details);
/* For code that serves only the probes. */
void lines_describe_probe(const void *code, size_t size);
