/* Where the modules are in one process. A list of mappings is a GArray of struct mapping. */
#pragma once

#include "record/state/modules.h"

/* A module in one process. */
struct mapping {
    struct module *module; /* NULL if the file could not be read */
    const struct plan *plan;
    uint64_t bias;
    uint64_t code_start, code_end; /* whole pages */
    uint64_t stubs_start, stubs_end;
    GBytes *uses;    /* an enum plan_use for each function; NULL if nothing was patched */
    GArray *patches; /* after an attach, struct plan_patch to undo; else NULL */
    uint64_t inode;
};

/* `copy_of` may be NULL. */
GArray *mappings_new(const GArray *copy_of);

/* Where an address in a process is. Stubs are mapped back to the original code. */
struct location {
    const struct mapping *mapping; /* or NULL */
    uint64_t address;              /* in the file */
    ssize_t function;              /* or -1 */
    bool is_ours;                  /* in code that calltime added */
};

struct location mappings_locate(const GArray *mappings, uint64_t address);
bool location_is_measured(const struct location *location);
