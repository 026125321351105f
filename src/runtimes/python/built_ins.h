/*
 * Finds every function and method that is written in C, for wrappers.h.
 *
 * Those that exist at the start are in the garbage collector's lists. Those of a module that is
 * built into the interpreter are looked for once it has been imported. An extension can make them
 * at any time, but only through a few functions that it imports, so the adapter stands in for those
 * in the extension's table of imports before it has run.
 */
#pragma once

#include "runtimes/python/interpreter/api.h"

/* Once in a process, before the program has begun. */
void python_built_ins_wrap(py_object *gc_module);
