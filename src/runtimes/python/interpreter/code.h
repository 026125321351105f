/*
 * Reads the fields of a code object. They move in most versions, but the type lists their offsets
 * in its table of members. Asking for each attribute by name is slow enough to
 * show in a program that calls thousands of functions once each.
 */
#pragma once

#include <stdbool.h>

#include "runtimes/python/interpreter/api.h"

/* A field that this version lacks has the offset 0. */
extern struct python_code_offsets {
    uint16_t file, name, qualified_name, constants, line_table; /* objects */
    uint16_t first_line, flags, argument_count;                 /* of type int */
} python_code_offsets;

/* Returns false if a field is missing that every known version has. */
bool python_code_find_offsets(void);

/* The reference is borrowed. */
#define CODE_OBJECT(code, field)  (*(py_object **)((char *)(code) + python_code_offsets.field))
#define CODE_INTEGER(code, field) (*(int *)((char *)(code) + python_code_offsets.field))
