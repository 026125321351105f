/* The calls that were running before the adapter could see them start. */
#pragma once

#include "runtimes/python/interpreter/api.h"

/* Opens the calls that the calling thread is in, but for the innermost if that is just starting. */
void python_running_calls_open(bool skip_innermost);
/* Tells the agent where every thread is, since one that is blocked may never have an event. */
void python_running_calls_report(py_object *gc_module);
