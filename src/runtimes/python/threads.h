/* Tells the agent the names that the threading module has for threads. */
#pragma once

#include "runtimes/python/interpreter/api.h"

/* At the start of a session, within the adapter's own work. */
void python_threads_name_all(void);
/* Whether a function of this file and name sets the name or the id of `self`, a thread. */
bool python_threads_changed_by(py_object *code, const char *file, const char *name);
/* When such a function returns. */
void python_threads_on_change(py_object *frame); /* NULL for the running one */
/* The same, given the function's `self`. */
void python_threads_name(py_object *thread);
