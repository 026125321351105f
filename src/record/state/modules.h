/* The ELF files that a recording has met, each with its plan and its range of function numbers. */
#pragma once

#include "record/client.h"

/* An ELF file with one plan. */
struct module {
    struct binary *binary;
    struct plan *plan;
    struct plan *listing_plan; /* the essentials-only plan, if it was needed first; else NULL */
    GArray *probes;            /* struct client_probe */
    uint8_t *chosen;           /* by --only and --skip: an enum plan_use for each function */
    bool *watched;             /* by --watch, for each function; or NULL */
    uint32_t first_function;   /* serial number */
    uint32_t *catalog_indexes; /* for each function, its index + 1 once it has one */
    uint64_t *counters;        /* with --instructions, summed over the threads that have ended */
    bool described;            /* its refusals are in the catalog */
};

void module_free(struct module *module);

struct module_table *modules_new(void);
void modules_free(struct module_table *table);
/* The module that was added under this key, or NULL. */
struct module *modules_find(const struct module_table *table, const char *key);
/* Takes over a module that has a plan, and numbers its functions. */
void modules_add(struct module_table *table, const char *key, struct module *module);
guint modules_count(const struct module_table *table);
struct module *modules_at(const struct module_table *table, guint index);

/* The number by which the agent reports a function. */
uint32_t modules_function_id(const struct module *module, size_t index);
/* The module and index of a function that the agent reported, or NULL. */
struct module *modules_find_function(const struct module_table *table, uint32_t function,
                                     size_t *index);

/* Returns the module's `chosen`, which it first fills from --only and --skip if need be. */
const uint8_t *modules_choose(struct module_table *table, struct module *module,
                              const struct settings *settings);
/* The set of patterns that have matched something, as segment/filter.h numbers them. */
uint64_t modules_pattern_matches(const struct module_table *table);
void modules_add_pattern_matches(struct module_table *table, uint64_t matches);
