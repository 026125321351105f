/* Names the variables that hold locks. A module's symbols are read when the first is asked for. */
#pragma once

#include "record/state/modules.h"

typedef struct variables variables_t;

struct variables *variables_new(void);
void variables_free(struct variables *variables);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(variables_t, variables_free)

/* The variable at an address in a module, as its symbol; or NULL. */
const char *variables_symbol(struct variables *variables, const struct module *module,
                             uint64_t address);
/* The same for people, with the offset in a large variable, or in the module if it has no symbol.
 * The caller frees it. */
char *variables_describe(struct variables *variables, const struct module *module,
                         uint64_t address);
