#include "d/providers/providers.h"

#include "d/providers/notice.h"
#include "d/providers/provider.h"

static const struct d_provider *const providers[] = {
    &d_dtrace_provider, &d_profile_provider,     &d_runtime_provider,     &d_usdt_provider,
    &d_pid_provider,    &d_pid_offsets_provider, &d_pid_inlined_provider, &d_syscall_provider,
    &d_proc_provider,   &d_sched_provider,       &d_sysinfo_provider,     &d_plockstat_provider,
};

/* Without -Z, the compiler has refused such a description. */
static void skip_if_of_kernel(struct d_pattern *pattern)
{
    char *const *parts = pattern->parts;
    const char *reason = pattern->description->needs_kernel;
    if ((pattern->is_skipped = reason))
        d_notice("skipping %s:%s:%s:%s: %s", parts[0], parts[1], parts[2], parts[3], reason);
}

bool d_providers_start(struct d_probes *probes, GError **error)
{
    for (guint i = 0; i < probes->patterns->len; i++)
        skip_if_of_kernel(d_pattern_at(probes, i));
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (providers[i]->start && !providers[i]->start(probes, error))
            return false;
    return true;
}

void d_providers_exec_started(struct d_probes *probes, struct d_exec *exec)
{
    d_exec_add_sites(exec, probes->site_table);
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (providers[i]->exec_started)
            providers[i]->exec_started(probes, exec);
}

void d_providers_choose_instructions(struct d_probes *probes, struct d_exec *exec,
                                     const struct client_module *module, GArray *placed)
{
    g_ptr_array_add(exec->modules, d_module_new(module->binary, module->bias));
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (providers[i]->choose_instructions)
            providers[i]->choose_instructions(probes, exec, module, placed);
}

void d_providers_choose_functions(struct d_probes *probes, struct d_exec *exec,
                                  const struct client_module *module, uint8_t *uses)
{
    d_report_unplaced(exec, module);
    /* The vDSO is patched only for its system calls. The agent may call its functions. */
    if (g_str_equal(binary_name(module->binary), "[vdso]"))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (providers[i]->choose_functions)
            providers[i]->choose_functions(probes, exec, module, uses);
}

void d_providers_exec_ended(struct d_probes *probes, struct d_exec *exec)
{
    for (size_t i = 0; i < G_N_ELEMENTS(providers); i++)
        if (providers[i]->exec_ended)
            providers[i]->exec_ended(probes, exec);
}
