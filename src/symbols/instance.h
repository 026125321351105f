/* What DWARF says of a copy of a function's code, whether inlined or not. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>

/* Where it begins, or 0 if it has no code. */
uint64_t instance_entry(Dwarf_Die *die);
/* GCC may split a function in two and then inline the second part into the first. That is no call.
 */
bool instance_is_own_part(Dwarf_Die *die);
