/*
 * A provider is a source of probes. Each is one file of this folder, and a row of the table in
 * providers.c.
 *
 * As a trace goes on, a provider learns of the probes that it could give, and describes each one as
 * a candidate. d_candidate_enable() matches that against the script's descriptions, and returns a
 * site if any clause wants it. The provider then stores the site where the VM will look for it when
 * the event happens (vm/events.c).
 */
#pragma once

#include <string.h>

#include "d/providers/probes.h"
#include "record/client.h"

/* Any operation may be NULL. */
struct d_provider {
    /* Enables the probes that need no process, in the order of the table. */
    bool (*start)(struct d_probes *probes, GError **error);
    /* A program was executed or attached to, and has not run yet. */
    void (*exec_started)(struct d_probes *probes, struct d_exec *exec);
    /* Appends a struct client_probe for each instruction that needs a probe before it. */
    void (*choose_instructions)(struct d_probes *probes, struct d_exec *exec,
                                const struct client_module *module, GArray *placed);
    /* Sets the enum plan_use of each function that needs probes on its entry and returns. */
    void (*choose_functions)(struct d_probes *probes, struct d_exec *exec,
                             const struct client_module *module, uint8_t *uses);
    /* The trace is over. */
    void (*exec_ended)(struct d_probes *probes, struct d_exec *exec);
};

extern const struct d_provider d_dtrace_provider, d_profile_provider, d_runtime_provider,
    d_usdt_provider, d_pid_provider, d_pid_offsets_provider, d_pid_inlined_provider,
    d_syscall_provider, d_proc_provider, d_sched_provider, d_sysinfo_provider, d_plockstat_provider;

/* A provider's name within a process, such as pid123. The caller frees it. */
static inline char *d_provider_name(const char *provider, const struct d_exec *exec)
{
    return g_strdup_printf("%s%d", provider, exec->pid);
}

/*
 * For choose_instructions: enables the candidate before the instruction that `probe` gives, if any
 * description matches. If the instruction turns out not to take a probe, the user is told.
 */
void d_enable_instruction(struct d_probes *probes, struct d_exec *exec,
                          const struct client_module *module, struct d_candidate *candidate,
                          struct client_probe probe, GArray *placed);
/* Gives that notice, once the module has its plan. */
void d_report_unplaced(struct d_exec *exec, const struct client_module *module);
