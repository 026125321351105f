/*
 * The profile provider. The command fires tick-N itself, from a timer. The VM fires profile-N in
 * each thread of the program, by that thread's CPU time.
 *
 * A stack is usually the list of calls that the agent has open, which costs little at each firing
 * but needs probes on every function. Those would distort a profile. So if only profile-N probes
 * ask for stacks, nothing is patched: a firing copies the top of the thread's stack, and the
 * command unwinds the copy.
 */
#include "d/providers/notice.h"
#include "d/providers/provider.h"
#include "stacks/stacks.h"

enum {
    TIMER_LIMIT = 64,
    SHORTEST_PERIOD_NS = 200 * 1000
};

/* There is a probe for every rate, so one is created when a description names it. */
static bool enable_periodic(struct d_probes *probes, struct d_pattern *pattern, GError **error)
{
    const char *name = pattern->parts[PART_NAME];
    bool is_tick = g_str_has_prefix(name, "tick-");
    if (pattern->matched || (!is_tick && !g_str_has_prefix(name, "profile-")))
        return true;
    uint64_t period = d_parse_period(strchr(name, '-') + 1);
    struct d_candidate candidate = {.names = {"profile", "", "", name}, .period_ns = period};
    if (!d_pattern_matches(pattern, &candidate))
        return true;
    if (period < SHORTEST_PERIOD_NS) {
        pattern->hint =
            "the rate must be like 97, 97hz or 10ms, and at most 5000 Hz (an interval of 200us)";
        if (probes->program->options.zdefs) {
            d_notice("skipping %s: %s", name, pattern->hint);
            pattern->is_skipped = true;
        }
        return true;
    }

    uint32_t site = d_candidate_enable_everywhere(probes, &candidate);
    if (is_tick) {
        g_array_append_vals(probes->timers, &(struct d_timer){site, 0}, 1);
        return probes->timers->len <= TIMER_LIMIT ||
               d_pattern_refuse(probes, pattern, "there can be only 64 tick probes", error);
    }
    for (int i = 0; i < SCRIPT_PROFILE_LIMIT; i++) {
        if (!probes->profiles[i]) {
            probes->profiles[i] = site;
            return true;
        }
    }
    return d_pattern_refuse(probes, pattern, "there can be only 8 profile probes", error);
}

static bool start(struct d_probes *probes, GError **error)
{
    for (guint i = 0; i < probes->patterns->len; i++)
        if (!enable_periodic(probes, d_pattern_at(probes, i), error))
            return false;
    return true;
}

static void exec_started(struct d_probes *probes, struct d_exec *exec)
{
    memcpy(exec->state->profile_sites, probes->profiles, sizeof probes->profiles);
    const struct d_program *program = probes->program;
    const struct d_options *options = &program->options;
    if (!d_program_head(program)->wants_stacks || program->needs_open_calls || exec->runtime)
        return;
    probes->stacks = probes->stacks ? probes->stacks : stacks_new(STACKS_NATIVE);
    exec->unwinder = stacks_program_new(probes->stacks, exec->pid);
    /* Several copies must fit into the half of each buffer that is kept free for one firing. */
    uint64_t room = MIN(MIN(options->aggsize, options->bufsize), options->scratchsize);
    exec->state->stack_copy_bytes = MIN(room / 8, SCRIPT_STACK_COPY_LIMIT);
}

/* The mappings are read now, because the process may have ended when its stacks are unwound. */
static void choose_instructions(struct d_probes *probes G_GNUC_UNUSED, struct d_exec *exec,
                                const struct client_module *module, GArray *placed G_GNUC_UNUSED)
{
    if (exec->unwinder)
        stacks_program_refresh(exec->unwinder, module->pid);
}

const struct d_provider d_profile_provider = {
    .start = start, .exec_started = exec_started, .choose_instructions = choose_instructions};
