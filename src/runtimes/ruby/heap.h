/* Turns Ruby's collections into a gc row, and its allocations into obj-new rows. */
#pragma once

#include "runtimes/ruby/api.h"

/* Begins a session, and returns the internal events that ruby_heap_on_event needs. */
uint32_t ruby_heap_prepare(void);
void ruby_heap_on_event(ruby_value data, struct ruby_trace *trace);
/* The part of that which takes the events of a collection. */
void ruby_heap_on_collection(uint32_t event);
