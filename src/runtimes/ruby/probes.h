/* The `ruby` provider of D scripts. */
#pragma once

#include "runtimes/ruby/api.h"

/* Begins a session. The two hooks then pass on to calls.c and heap.c the events given here, and
 * these are widened by those that the script's probes need. */
void ruby_probes_prepare(uint32_t *events, uint32_t *internal_events);
void ruby_probes_on_event(ruby_value data, struct ruby_trace *trace);
void ruby_probes_on_internal_event(ruby_value data, struct ruby_trace *trace);
