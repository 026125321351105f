/* The syscall provider: the entry and the return of every Linux system call. */
#include "d/providers/provider.h"

/* The build takes these from the kernel's headers. */
static const char *const linux_names[SCRIPT_SYSCALL_LIMIT + 1] = {
#include "syscall_names.inc"
};

static const char *linux_name(uint32_t number)
{
    return linux_names[number] ? linux_names[number] : "unknown";
}

static struct d_candidate candidate_of(const char *function, const char *name)
{
    return (struct d_candidate){.names = {"syscall", "", function, name}};
}

static uint32_t enable(struct d_probes *probes, const char *function, const char *name)
{
    struct d_candidate candidate = candidate_of(function, name);
    return d_candidate_enable_everywhere(probes, &candidate);
}

/*
 * A wildcard would find each call twice if it matched Solaris's names too. The exception is for
 * fork*, by which scripts mean any way to make a process, and which would miss clone.
 */
static bool names_solaris_call(const struct d_pattern *pattern, const struct solaris_call *call,
                               const char *name)
{
    const char *function = pattern->parts[PART_FUNCTION];
    struct d_candidate candidate = candidate_of(call->name, name);
    return (g_str_equal(function, call->name) ||
            (strstr(function, "fork") && g_str_equal(call->name, "forksys"))) &&
           d_pattern_matches(pattern, &candidate);
}

/* Whether the pattern's clause runs for the same call already, under another of its names. */
static bool is_redundant(const struct d_probes *probes, const struct d_pattern *pattern,
                         const struct solaris_call *call, const char *name)
{
    struct d_candidate own = candidate_of(linux_name(call->number), name);
    for (guint i = 0; i < probes->patterns->len; i++) {
        const struct d_pattern *other = d_pattern_at(probes, i);
        if (other->description->code != pattern->description->code)
            continue;
        if (d_pattern_matches(other, &own))
            return true;
        for (const struct solaris_call *earlier = solaris_calls; earlier < call; earlier++)
            if (earlier->number == call->number && earlier->flags == call->flags &&
                names_solaris_call(other, earlier, name))
                return true;
    }
    return false;
}

static bool is_chosen(const struct d_pattern *pattern)
{
    return pattern->is_chosen;
}

static uint32_t enable_solaris_call(struct d_probes *probes, const struct solaris_call *call,
                                    const char *name)
{
    for (guint i = 0; i < probes->patterns->len; i++) {
        struct d_pattern *pattern = d_pattern_at(probes, i);
        bool is_named = names_solaris_call(pattern, call, name);
        pattern->is_chosen = is_named && !is_redundant(probes, pattern, call, name);
        pattern->matched += is_named && !pattern->is_chosen && !pattern->matched;
    }
    struct d_candidate candidate = candidate_of(call->name, name);
    candidate.accepts = is_chosen;
    return d_candidate_enable_everywhere(probes, &candidate);
}

static bool start(struct d_probes *probes, GError **error G_GNUC_UNUSED)
{
    struct script_system_sites *system = &probes->system;
    guint size = probes->site_table->len;
    for (uint32_t number = 0; number <= SCRIPT_SYSCALL_LIMIT; number++) {
        system->syscalls[number].entry = enable(probes, linux_name(number), "entry");
        system->syscalls[number].leave = enable(probes, linux_name(number), "return");
    }
    for (size_t i = 0; i < SOLARIS_CALL_COUNT; i++) {
        const struct solaris_call *call = &solaris_calls[i];
        struct script_function_sites *sites = &system->solaris[i];
        sites->entry = enable_solaris_call(probes, call, "entry");
        sites->leave = enable_solaris_call(probes, call, "return");
        system->syscalls[call->number].has_solaris_probes |= sites->entry || sites->leave;
    }
    probes->has_system_probes |= probes->site_table->len > size;
    return true;
}

static bool needs_returns(const struct d_probes *probes)
{
    const struct script_system_sites *system = &probes->system;
    bool needs = probes->program->reads_errno || system->has_proc_probes || system->off_cpu ||
                 system->on_cpu;
    for (size_t i = 0; i < G_N_ELEMENTS(system->syscalls); i++)
        needs |= system->syscalls[i].leave != 0;
    for (size_t i = 0; i < G_N_ELEMENTS(system->solaris); i++)
        needs |= system->solaris[i].leave != 0;
    return needs;
}

static void exec_started(struct d_probes *probes, struct d_exec *exec)
{
    if (!probes->has_system_probes)
        return;
    exec->state->system = probes->system;
    exec->state->system.has_only_entries = !needs_returns(probes);
}

const struct d_provider d_syscall_provider = {.start = start, .exec_started = exec_started};
