/*
 * What a script can learn from a module's DWARF: where functions were inlined, what types their
 * arguments have, and where those arguments are when a probe fires.
 *
 * The file may be damaged, so whatever cannot be read is simply unknown.
 */
#pragma once

#include <elfutils/libdw.h>

#include "d/compiler/types.h"
#include "symbols/binary.h"

/* One copy of a function's code: the function itself, or one place at which it was inlined. */
struct d_instance {
    uint64_t address; /* of its first instruction, in the file */
    Dwarf_Die die;
    Dwarf_Die host;   /* the function whose code it is part of; `die` again unless it is inlined */
    const char *name; /* demangled; only if it is inlined */
};

typedef struct d_debug_info d_debug_info_t;

/* Reads all of the module's functions. NULL if it has no DWARF. */
struct d_debug_info *d_debug_info_open(struct binary *binary);
void d_debug_info_close(struct d_debug_info *info);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(d_debug_info_t, d_debug_info_close)

/* The function that begins at an address, or NULL. */
const struct d_instance *d_debug_info_function(const struct d_debug_info *info, uint64_t address);
/* A struct d_instance for each place at which a function was inlined. */
const GArray *d_debug_info_inlined(const struct d_debug_info *info);
/* Moves an inlined instance's address past the padding that clang may count as its start. */
void d_instance_skip_padding(struct d_instance *instance);
/* The call frame information at an address, or NULL. The caller frees it with free(). */
Dwarf_Frame *d_debug_info_frame(struct d_debug_info *info, uint64_t address);

/*
 * Stores the parameters in the order of the source, and returns how many. An optimized copy lists
 * its own in any order and may omit some; for those, this gives the entry of the declaration.
 */
unsigned d_instance_parameters(const struct d_instance *instance,
                               Dwarf_Die parameters[SCRIPT_ARGUMENT_LIMIT]);

/* Follows an attribute that refers to another entry, such as DW_AT_type. */
bool d_die_follow(Dwarf_Die *die, unsigned attribute, Dwarf_Die *target);

/* The offset in bytes of a member. UINT32_MAX if it is worked out at run time, as a virtual base's
 * is. */
uint64_t d_die_member_offset(Dwarf_Die *die);

#define FOR_EACH_CHILD(child, parent)                                                              \
    for (bool has_##child = !dwarf_child(parent, &(child)); has_##child;                           \
         has_##child = !dwarf_siblingof(&(child), &(child)))
