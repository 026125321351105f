/* A module's symbols, as the pid provider and usym() need them. */
#pragma once

#include "symbols/symbol_table.h"

struct d_function {
    uint64_t address, size; /* in the file */
    char *name;             /* demangled, by its most public symbol */
    char *symbol;
    bool is_alias; /* it is the function before it again, with another of its symbols */
};

/* A struct d_function for each symbol of each function, in order of address. */
GArray *d_functions_read(struct binary *binary);

/* A module that a process has loaded. Its symbols are read when one is first looked up. */
struct d_module {
    char *path, *identity;
    uint64_t bias, start, end; /* the last two are in the process */
    struct symbol_table *symbols;
    bool has_tried;
    GHashTable *probe_names; /* of its probes before instructions, by their index in the plan */
};

struct d_module *d_module_new(const struct binary *binary, uint64_t bias);
void d_module_free(struct d_module *module);
/* The function or variable that holds an address of the process, or NULL. */
const struct symbol *d_module_symbol_at(struct d_module *module, uint64_t address);
