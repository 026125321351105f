/*
 * Keeps the adapter's hooks from showing in what the program's sys.setprofile function is told.
 *
 * Python reports the return of a C call if any hook saw its start. Alone, a profile function would
 * not hear of the calls that were open when it was set, such as sys.setprofile itself, and the
 * `profile` module fails if it does.
 */
#pragma once

#include "runtimes/python/interpreter/api.h"

#define PROFILE_FUNCTION(thread) PYTHON_FIELD(trace_function *, thread, c_profilefunc)

/* Lasts for good. `afterwards`, if not NULL, follows each sys.setprofile on the same thread. */
void python_set_profile_intercept(void (*afterwards)(struct py_thread *));
