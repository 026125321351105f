/* Turns Ruby's method, fiber and thread events into the agent's calls. */
#pragma once

#include "runtimes/ruby/ractors.h"

/* The events that ruby_calls_on_event needs. */
uint32_t ruby_calls_events(void);
void ruby_calls_on_event(ruby_value data, struct ruby_trace *trace);

/* Counts a new object of the class. */
void ruby_calls_on_creation(struct ruby_ractor *ractor, const struct ruby_trace *trace,
                            ruby_value klass);
