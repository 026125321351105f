/* Opens a module's DWARF, wherever it is kept. */
#pragma once

#include <elfutils/libdw.h>

#include "symbols/binary.h"

typedef struct lines_dwarf {
    Dwarf *dwarf;
    int descriptor;
    Elf *elf; /* over `image`, where the sections were compressed */
    GBytes *image;
    struct lines_dwarf *shared; /* the file that dwz moved common entries to */
} lines_dwarf_t;

/* NULL if there is none, with the error set only if there is some that cannot be read. */
struct lines_dwarf *lines_dwarf_open(struct binary *binary, GError **error);
void lines_dwarf_close(struct lines_dwarf *dwarf);

#define LINES_MD5_SIZE 16

/* The MD5 of each file of a unit's line table, one after another, or NULL. libdw passes them over.
 */
GByteArray *lines_dwarf_checksums(Dwarf_Die *unit);
