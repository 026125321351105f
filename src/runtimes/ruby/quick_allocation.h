/*
 * Up to 3.2, any hook on the heap sends every allocation down a slower path, even one that wants
 * only collections. One flag of the heap's says so, and the events of collections do not depend on
 * it. Ruby sets the flag again whenever the hooks change, so one of the program's misses nothing.
 */
#pragma once

#include <stdint.h>

/* Clears the flag, if `events` are all that is hooked on the heap and they need no allocations. */
void ruby_quick_allocation_restore(uint32_t events);
