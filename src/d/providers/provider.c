#include "d/providers/provider.h"

#include "d/providers/notice.h"

static struct d_module *loaded(struct d_exec *exec, const struct client_module *module)
{
    uint64_t start, end;
    binary_extent(module->binary, &start, &end);
    return d_exec_module_at(exec, module->bias + start);
}

void d_enable_instruction(struct d_probes *probes, struct d_exec *exec,
                          const struct client_module *module, struct d_candidate *candidate,
                          struct client_probe probe, GArray *placed)
{
    const char *const *names = candidate->names;
    struct d_module *record = loaded(exec, module);
    candidate->address = module->bias + probe.address;
    if (!record || !(probe.argument = d_candidate_enable(probes, exec, candidate)))
        return;
    g_hash_table_insert(record->probe_names, GUINT_TO_POINTER(placed->len),
                        g_strjoin(":", names[0], names[1], names[2], names[3], NULL));
    g_array_append_val(placed, probe);
}

void d_report_unplaced(struct d_exec *exec, const struct client_module *module)
{
    struct d_module *record = loaded(exec, module);
    GHashTableIter probes;
    if (!record)
        return;
    g_hash_table_iter_init(&probes, record->probe_names);
    for (void *index, *name; g_hash_table_iter_next(&probes, &index, &name);
         g_hash_table_iter_remove(&probes))
        if (!plan_probe_placed(module->plan, GPOINTER_TO_UINT(index)))
            d_notice("cannot probe %s: %s", (char *)name,
                     plan_refusal(module->plan) ? plan_refusal(module->plan)
                                                : "no instruction that can be patched is there");
}
