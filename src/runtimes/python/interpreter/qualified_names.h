/*
 * A code object's qualified name. Before 3.11 it has none, so the name is worked out from the code
 * that encloses it, which always runs first. Naming needs python_work_begin.
 */
#pragma once

#include "runtimes/python/interpreter/api.h"

const char *python_qualified_name(py_object *code);
/* Names the code of the functions that were made before the adapter started. */
void python_qualify_existing_functions(py_object *gc_module);

void python_qualified_names_clear(void);
/* For a code object that is being freed. */
void python_qualified_name_forget(py_object *code);
