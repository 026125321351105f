/*
 * Counts the calls of C functions without any event from Python.
 *
 * Python's own events for them make every call site run unspecialised, whatever it calls. Instead,
 * each built-in function and method descriptor has the pointer through which it is called, its
 * vectorcall, replaced by a wrapper. The function's own address stays where it is, since C code
 * recognises functions by it.
 *
 * A specialised call goes straight to that address, but only if the flags in the function's
 * definition are exactly those of its calling convention. So each definition also gets
 * METH_COEXIST, which means nothing once its type has been made, and which all code must expect to
 * find there.
 *
 * A wrapper stays for good, and outside the session it only passes the call on.
 */
#pragma once

#include "runtimes/python/interpreter/api.h"

/* Wraps what can be wrapped by type: bound methods, and the functions that take a tuple. */
void python_wrappers_install(void);
/* Wraps a built-in function or a method descriptor. Returns false for any other object. */
bool python_wrappers_wrap(py_object *object);
/* The part of wrapping that slows Python's own code, for the calibration. */
void python_wrappers_forbid_specialising(const struct py_method_definition *definition);
void python_wrappers_set_counting(bool counts);
