/* Turns a program's types, as its DWARF has them, into D's. */
#pragma once

#include "d/dwarf/debug_info.h"

/*
 * The type of a parameter, or of a function's result. It is built in `arena`, with every type that
 * it leads to, and does not refer to the DWARF afterwards. What D has no type for becomes void.
 */
const struct d_type *d_import_type(d_arena *arena, Dwarf_Die *die);
