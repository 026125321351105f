/* The pid provider: the entry and the returns of any function of a native program. */
#include "d/dwarf/locations.h"
#include "d/providers/notice.h"
#include "d/providers/pid_names.h"
#include "d/providers/provider.h"
#include "symbols/symbol_table.h"

/* A runtime's open calls are known to its adapter. A native program's need probes on all. */
static bool needs_every_function(const struct d_probes *probes, const struct d_exec *exec)
{
    return probes->program->needs_open_calls && !exec->runtime;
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

/* `info` is NULL unless the script has typed arguments. */
static bool enable_function(struct d_probes *probes, struct d_exec *exec,
                            const struct client_module *module, struct d_debug_info *info,
                            struct d_candidate *candidate, uint64_t serial, const char *refusal)
{
    struct script_function_sites *map = d_exec_function_map(exec);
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
    const struct d_instance *instance =
        info ? d_debug_info_function(info, candidate->address - module->bias) : NULL;
    bool is_clone = strchr(candidate->names[PART_FUNCTION], '.');
    struct d_operand operands[SCRIPT_ARGUMENT_LIMIT] = {0};
    struct d_candidate located = *candidate;
    located.operands = operands;

    located.names[PART_NAME] = "entry";
    located.operand_count =
        instance ? d_locate_parameters(info, instance, module->bias, is_clone, operands) : 0;
    map[serial].entry = d_candidate_enable(probes, exec, &located);

    /* args[0] of a return is the offset, which never has a type. */
    located.names[PART_NAME] = "return";
    located.operand_count = instance ? 2 : 0;
    if (instance)
        operands[1] = d_locate_result(instance);
    map[serial].leave = d_candidate_enable(probes, exec, &located);
    return true;
}

static void choose_functions(struct d_probes *probes, struct d_exec *exec,
                             const struct client_module *module, uint8_t *uses)
{
    g_autofree char *provider = d_provider_name("pid", exec);
    struct d_candidate candidate =
        d_pid_candidate(provider, binary_name(module->binary), module->is_executable,
                        d_pattern_names_function_probe);
    bool is_named = d_pid_module_is_wanted(probes, &candidate);
    g_autoptr(GHashTable) aliases = is_named ? find_aliases(probes, module) : NULL;
    g_autoptr(d_debug_info_t) info =
        is_named && probes->program->has_typed_arguments ? d_debug_info_open(module->binary) : NULL;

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
            is_used |= enable_function(probes, exec, module, info, &candidate,
                                       module->first_function + i, refusal);
        }
        uses[i] = is_used ? PLAN_MEASURED : PLAN_UNUSED;
    }
}

const struct d_provider d_pid_provider = {.choose_functions = choose_functions};
