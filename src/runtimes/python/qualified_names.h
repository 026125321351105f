/*
 * A code object's qualified name. Before 3.11 it has none, so the name is worked out from the code
 * that encloses it, which always runs first. Both functions need python_work_begin.
 */
#pragma once

#include "runtimes/python/api.h"

const char *python_qualified_name(py_object *code);
/* Names the code of the functions that were made before the adapter started. */
void python_qualify_existing_functions(py_object *gc_module);
