/* Every function that a recording has met, named once and numbered across processes. */
#pragma once

#include "record/recording.h"

struct catalog_entry {
    struct profile_function function; /* with no measurements; `module` indexes the catalog's */
    unsigned plan_flags;
};

struct catalog {
    GArray *entries, *modules; /* struct catalog_entry, struct profile_module */
    GHashTable *entries_by_key, *modules_by_key;
    GStringChunk *strings;
};

#define catalog_entry_at(c, i) (&g_array_index((c)->entries, struct catalog_entry, i))

struct catalog *catalog_new(void);
void catalog_free(struct catalog *catalog);

/* These return an index in the catalog. */

uint32_t catalog_native(struct recording *recording, struct module *module, size_t index);
/* For a number from the segment. PROFILE_NONE, and the image damaged, if it is none. */
uint32_t catalog_function(struct image *image, uint32_t function);
/* The `init` row of the module that a function is in. */
uint32_t catalog_initialization(struct recording *recording, uint32_t function);
/* Time with no measured function open. */
uint32_t catalog_outside(const struct image *image);
uint32_t catalog_generated_code(struct recording *recording);

/* What a runtime adds to each call of a function, beyond the agent's cost. */
struct call_costs catalog_runtime_costs(struct image *image, uint32_t function);

/* Lists the chosen functions that cannot be patched. */
void catalog_add_refusals(struct recording *recording, struct module *module);
void catalog_forget_refusals(struct recording *recording);
/* Takes over the image's notes, refusals and losses. It may be called again. */
void catalog_add_notes(struct image *image);
