/*
 * Finds out what Python's events cost, and which code serves them.
 *
 * A few loops run without hooks, and then with hooks that lead to a silent agent. The difference is
 * what Python spends on the events of one call.
 */
#pragma once

#include "runtimes/python/calls.h"

/* With `gc_module` it also puts in the wrappers of C functions. Returns false if the hooks have
 * missed a call. They are off afterwards. */
bool python_costs_calibrate(const struct python_event_source *source, py_object *gc_module);
