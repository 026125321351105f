/* The pid provider: the entry and the returns of any function of a native program. */
#include "d/providers/notice.h"
#include "d/providers/provider.h"
#include "symbols/symbol_table.h"

/* A runtime's stacks come from its adapter. A native program's come from probes on every function.
 */
static bool needs_every_function(const struct d_probes *probes, const struct d_exec *exec)
{
    return d_program_head(probes->program)->wants_stacks && !exec->runtime;
}

static bool names_module(const struct d_probes *probes, const struct d_exec *exec,
                         const struct client_module *module)
{
    g_autofree char *provider = d_provider_name("pid", exec);
    struct d_candidate candidate = d_module_candidate(provider, module);
    candidate.needs_exact_provider = true;
    for (guint i = 0; i < probes->patterns->len; i++)
        if (d_pattern_matches_module(d_pattern_at(probes, i), &candidate))
            return true;
    return false;
}

/* A description may name a function by any of its symbols. Maps each such address to that name. */
static GHashTable *find_aliases(const struct d_probes *probes, const struct client_module *module)
{
    GHashTable *aliases = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) wanted = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < probes->patterns->len; i++) {
        char *name = d_pattern_at(probes, i)->parts[PART_FUNCTION];
        if (*name && !strpbrk(name, "*?["))
            g_hash_table_add(wanted, name);
    }
    struct symbol_table *table =
        g_hash_table_size(wanted) ? symbol_table_read(module->binary, 0, UINT64_MAX) : NULL;
    for (guint i = 0; table && i < table->symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(table->symbols, struct symbol, i);
        char *name = g_hash_table_lookup(wanted, symbol->name);
        if (name && symbol->kind != SYMBOL_RESOLVER)
            g_hash_table_insert(aliases, (void *)symbol->address, name);
    }
    symbol_table_free(table);
    return aliases;
}

static bool enable_function(struct d_probes *probes, struct d_exec *exec,
                            struct d_candidate *candidate, uint64_t serial, const char *refusal)
{
    struct script_function_sites *map =
        (void *)(exec->observer_memory + d_program_head(probes->program)->functions);
    candidate->names[PART_NAME] = "entry";
    bool at_entry = d_candidate_is_wanted(probes, candidate);
    candidate->names[PART_NAME] = "return";
    if (!at_entry && !d_candidate_is_wanted(probes, candidate))
        return false;

    if (serial >= SCRIPT_FUNCTION_LIMIT)
        refusal = "the program has too many functions";
    if (refusal) {
        if (candidate->symbol || !probes->program->options.quiet)
            d_notice("cannot probe %s`%s: %s", candidate->names[PART_MODULE],
                     candidate->names[PART_FUNCTION], refusal);
        return false;
    }
    candidate->names[PART_NAME] = "entry";
    map[serial].entry = d_candidate_enable(probes, exec, candidate);
    candidate->names[PART_NAME] = "return";
    map[serial].leave = d_candidate_enable(probes, exec, candidate);
    return true;
}

static void choose_functions(struct d_probes *probes, struct d_exec *exec,
                             const struct client_module *module, uint8_t *uses)
{
    bool is_named = names_module(probes, exec, module);
    g_autofree char *provider = d_provider_name("pid", exec);
    g_autoptr(GHashTable) aliases = is_named ? find_aliases(probes, module) : NULL;
    struct d_candidate candidate = d_module_candidate(provider, module);
    candidate.needs_exact_provider = true;

    for (size_t i = 0; i < plan_function_count(module->plan); i++) {
        struct plan_function function = plan_function(module->plan, i);
        const char *refusal = function.refusal ? function.refusal : plan_refusal(module->plan);
        if (function.flags & PLAN_NOT_CALLED)
            continue;
        bool is_used = needs_every_function(probes, exec) && !refusal;
        if (is_named) {
            g_autofree char *name = plan_function_name(module->plan, i);
            candidate.names[PART_FUNCTION] = name;
            candidate.symbol = g_hash_table_lookup(aliases, (void *)function.address);
            candidate.address = module->bias + function.address;
            is_used |=
                enable_function(probes, exec, &candidate, module->first_function + i, refusal);
        }
        uses[i] = is_used ? PLAN_MEASURED : PLAN_UNUSED;
    }
}

const struct d_provider d_pid_provider = {.choose_functions = choose_functions};
