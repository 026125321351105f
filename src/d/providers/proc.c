/* The proc provider: processes and threads that begin and end, exec, and signals that are sent. */
#include "d/providers/proc.h"

#include "d/providers/provider.h"

/* The functions are those of Solaris's kernel, because scripts name them. */
static const struct {
    const char *function, *name;
    const char *arguments[3];
} proc_probes[PROC_PROBE_COUNT] = {
    [PROC_CREATE] = {"cfork", "create", {"__process0"}},
    [PROC_START] = {"lwp_rtt_initial", "start", {0}},
    [PROC_EXEC] = {"exec_common", "exec", {"__string0"}},
    [PROC_EXEC_SUCCESS] = {"exec_common", "exec-success", {0}},
    [PROC_EXEC_FAILURE] = {"exec_common", "exec-failure", {"__int0"}},
    [PROC_EXIT] = {"proc_exit", "exit", {"__int0"}},
    [PROC_LWP_CREATE] = {"lwp_create", "lwp-create", {"__thread0", "__process1"}},
    [PROC_LWP_START] = {"lwp_rtt_initial", "lwp-start", {0}},
    [PROC_LWP_EXIT] = {"lwp_exit", "lwp-exit", {0}},
    [PROC_SIGNAL_SEND] = {"sigtoproc", "signal-send", {"__thread0", "__process1", "__int2"}},
};

static struct d_candidate candidate_of(size_t probe)
{
    return (struct d_candidate){
        .names = {"proc", "", proc_probes[probe].function, proc_probes[probe].name}};
}

const char *d_proc_argument(const struct d_pattern *pattern, unsigned index)
{
    const char *found = NULL;
    for (size_t i = 0; i < PROC_PROBE_COUNT && index < G_N_ELEMENTS(proc_probes->arguments); i++) {
        struct d_candidate candidate = candidate_of(i);
        const char *argument = proc_probes[i].arguments[index];
        if (!d_pattern_matches(pattern, &candidate))
            continue;
        if (!argument || (found && !g_str_equal(found, argument)))
            return NULL;
        found = argument;
    }
    return found;
}

/* The sites reach each exec with those of the syscall provider. */
static bool start(struct d_probes *probes, GError **error G_GNUC_UNUSED)
{
    for (size_t i = 0; i < PROC_PROBE_COUNT; i++) {
        struct d_candidate candidate = candidate_of(i);
        probes->system.proc[i] = d_candidate_enable_everywhere(probes, &candidate);
        probes->system.has_proc_probes |= probes->system.proc[i] != 0;
    }
    probes->has_system_probes |= probes->system.has_proc_probes;
    return true;
}

const struct d_provider d_proc_provider = {.start = start};
