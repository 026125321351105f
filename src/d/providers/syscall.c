/*
 * The syscall provider: the entry and the return of every Linux system call.
 *
 * A script that uses a name of Solaris's for a call expects Solaris's arguments in all its clauses:
 * it may save arg0 in syscall:::entry, and print it as a path in syscall::open64:return. So the
 * Solaris probe replaces the Linux one, in wildcards too. Only if some description needs the Linux
 * name do both fire, and then each clause runs under one of them.
 */
#include "d/providers/provider.h"
#include "d/providers/solaris_calls.h"

G_STATIC_ASSERT(G_N_ELEMENTS(solaris_calls) <= SCRIPT_SOLARIS_LIMIT);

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

/* SCRIPT_SYSCALL_LIMIT if this processor has no such call. */
static uint32_t linux_number(const char *name)
{
    uint32_t number = 0;
    while (number < SCRIPT_SYSCALL_LIMIT && g_strcmp0(linux_names[number], name))
        number++;
    return number;
}

/* Here and below, a `name` of NULL stands for both entry and return. */
static bool matches(const struct d_pattern *pattern, const char *function, const char *name)
{
    struct d_candidate candidate = candidate_of(function, name);
    return d_pattern_matches(pattern, &candidate);
}

/*
 * A few wildcards count as Solaris's names. By fork* scripts mean any way to make a process, which
 * would miss clone. By open* and stat* they mean calls whose arg0 is a path, which that of openat
 * and statx is not.
 */
static bool is_wildcard_for(const char *glob, const struct solaris_call *call)
{
    if (g_str_equal(call->name, "forksys"))
        return strstr(glob, "fork");
    return g_strv_contains((const char *[]){"open*", "stat*", "lstat*", NULL}, glob) &&
           !g_str_equal(call->arguments, AS_IS);
}

static bool names_solaris_call(const struct d_pattern *pattern, const struct solaris_call *call,
                               const char *name)
{
    const char *function = pattern->parts[PART_FUNCTION];
    return (g_str_equal(function, call->name) || is_wildcard_for(function, call)) &&
           matches(pattern, call->name, name);
}

/* `clone*` asks for clone3 by its Linux name, but `*read*` matches readlinkat only by chance. */
static bool needs_linux_name(const struct d_pattern *pattern, const struct solaris_call *call)
{
    g_autofree char *stem = g_strndup(call->linux_name, strcspn(call->linux_name, G_CSET_DIGITS));
    return matches(pattern, call->linux_name, NULL) && !matches(pattern, call->name, NULL) &&
           strstr(pattern->parts[PART_FUNCTION], stem);
}

static bool names_earlier_synonym(const struct d_pattern *pattern, const struct solaris_call *call,
                                  const char *name)
{
    for (const struct solaris_call *earlier = solaris_calls; earlier < call; earlier++)
        if (g_str_equal(earlier->linux_name, call->linux_name) && earlier->flags == call->flags &&
            names_solaris_call(pattern, earlier, name))
            return true;
    return false;
}

static bool replaces_linux_call(const struct d_probes *probes, const struct solaris_call *call)
{
    bool is_named = false;
    for (guint i = 0; i < probes->patterns->len; i++) {
        const struct d_pattern *pattern = d_pattern_at(probes, i);
        if (names_earlier_synonym(pattern, call, NULL) || needs_linux_name(pattern, call))
            return false;
        is_named |= names_solaris_call(pattern, call, NULL);
    }
    return is_named;
}

/* Whether the pattern's clause runs for the same call already, under another of its names. */
static bool is_redundant(const struct d_probes *probes, const struct d_pattern *pattern,
                         const struct solaris_call *call, const char *name)
{
    for (guint i = 0; i < probes->patterns->len; i++) {
        const struct d_pattern *other = d_pattern_at(probes, i);
        if (other->description->code == pattern->description->code &&
            (matches(other, call->linux_name, name) || names_earlier_synonym(other, call, name)))
            return true;
    }
    return false;
}

static bool is_chosen(const struct d_pattern *pattern)
{
    return pattern->is_chosen;
}

static uint32_t enable_solaris_probe(struct d_probes *probes, const struct solaris_call *call,
                                     const char *name, bool replaces)
{
    for (guint i = 0; i < probes->patterns->len; i++) {
        struct d_pattern *pattern = d_pattern_at(probes, i);
        bool is_named = names_solaris_call(pattern, call, name);
        pattern->is_chosen = replaces ? matches(pattern, call->name, name) &&
                                            (is_named || matches(pattern, call->linux_name, name))
                                      : is_named && !is_redundant(probes, pattern, call, name);
        pattern->matched += is_named && !pattern->is_chosen && !pattern->matched;
    }
    struct d_candidate candidate = candidate_of(call->name, name);
    candidate.accepts = is_chosen;
    return d_candidate_enable_everywhere(probes, &candidate);
}

static void enable_solaris_call(struct d_probes *probes, const struct solaris_call *call)
{
    struct script_system_sites *system = &probes->system;
    struct script_solaris_sites sites = {.flags_mask = call->flags_mask,
                                         .flags = call->flags,
                                         .number = linux_number(call->linux_name),
                                         .replaces = replaces_linux_call(probes, call)};
    if (sites.number == SCRIPT_SYSCALL_LIMIT)
        return;
    g_strlcpy(sites.arguments, call->arguments, sizeof sites.arguments);
    sites.entry = enable_solaris_probe(probes, call, "entry", sites.replaces);
    sites.leave = enable_solaris_probe(probes, call, "return", sites.replaces);
    if (sites.entry || sites.leave) {
        system->solaris[system->solaris_count++] = sites;
        system->syscalls[sites.number].has_solaris_probes = true;
    }
}

static bool start(struct d_probes *probes, GError **error G_GNUC_UNUSED)
{
    struct script_system_sites *system = &probes->system;
    guint size = probes->site_table->len;
    for (uint32_t number = 0; number <= SCRIPT_SYSCALL_LIMIT; number++) {
        system->syscalls[number].entry = enable(probes, linux_name(number), "entry");
        system->syscalls[number].leave = enable(probes, linux_name(number), "return");
    }
    for (size_t i = 0; i < G_N_ELEMENTS(solaris_calls); i++)
        enable_solaris_call(probes, &solaris_calls[i]);
    probes->has_system_probes |= probes->site_table->len > size;
    return true;
}

static bool needs_returns(const struct d_probes *probes)
{
    const struct script_system_sites *system = &probes->system;
    bool needs = probes->program->reads_errno || system->has_proc_probes ||
                 system->has_sysinfo_probes || system->off_cpu || system->on_cpu;
    for (size_t i = 0; i < G_N_ELEMENTS(system->syscalls); i++)
        needs |= system->syscalls[i].leave != 0;
    for (size_t i = 0; i < G_N_ELEMENTS(system->solaris); i++)
        needs |= system->solaris[i].leave != 0;
    return needs;
}

static void exec_started(struct d_probes *probes, struct d_exec *exec)
{
    exec->state->system = probes->system;
    exec->state->system.has_only_entries = !needs_returns(probes);
}

const struct d_provider d_syscall_provider = {.start = start, .exec_started = exec_started};
