/* Turns Python's collections into a gc row, or into probes, through an entry in gc.callbacks. */
#pragma once

#include "runtimes/python/interpreter/api.h"

/* The gc module, imported with no trace in sys.modules; or NULL. The reference is borrowed. */
py_object *python_gc_module(void);
void python_gc_hook(void);
void python_gc_unhook(void);
