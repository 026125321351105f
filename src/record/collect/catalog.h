/* Every function that a recording has met, named once and numbered across processes. */
#pragma once

#include "record/state/exec_state.h"

struct catalog_entry {
    struct profile_function function; /* with no measurements; `module` indexes the catalog's */
    unsigned plan_flags;
};

struct catalog {
    GArray *entries, *modules; /* struct catalog_entry, struct profile_module */
    GHashTable *entries_by_key, *modules_by_key;
    GStringChunk *strings;
    struct module_table *module_table;
    struct notes *notes;
};

#define catalog_entry_at(c, i) (&g_array_index((c)->entries, struct catalog_entry, i))

struct catalog *catalog_new(struct module_table *module_table, struct notes *notes);
void catalog_free(struct catalog *catalog);

/* These return an index in the catalog. */

uint32_t catalog_native(struct catalog *catalog, struct module *module, size_t index);
/* For a number from the segment. PROFILE_NONE, and the segment damaged, if it names no function. */
uint32_t catalog_function(struct catalog *catalog, struct exec_state *exec, uint32_t function);
/* The function whose code another runs: itself, unless it is an alias. `id` is the agent's. */
uint32_t catalog_code_of(struct catalog *catalog, uint32_t id, uint32_t function);
/* The `init` row of the module that a function is in. */
uint32_t catalog_initialization(struct catalog *catalog, uint32_t function);
/* Time with no measured function open. */
uint32_t catalog_outside(struct catalog *catalog, const struct exec_state *exec);
/* A function that no plan has, such as one that a JIT compiler has made. */
uint32_t catalog_sampled(struct catalog *catalog, struct profile_module module,
                         struct profile_function function);
uint32_t catalog_generated_code(struct catalog *catalog);

/* What a runtime adds to each call of a function, beyond the agent's cost. */
struct runtime_costs catalog_runtime_costs(struct exec_state *exec, uint32_t function);

/* Lists the chosen functions that cannot be patched. */
void catalog_add_refusals(struct catalog *catalog, struct module *module);
void catalog_forget_refusals(struct catalog *catalog);
/* Takes over the agent's notes, refusals and losses. It may be called again. */
void catalog_add_notes(struct catalog *catalog, struct exec_state *exec);
