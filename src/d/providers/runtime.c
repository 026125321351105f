/* The providers ruby, python and hotspot, whose probes calltime's runtime adapters fire. */
#include "d/providers/provider.h"

static const struct {
    const char *provider, *name;
} runtime_probes[] = {
#define RUNTIME_PROBE(identifier, provider, name, arguments) {provider, name},
    SCRIPT_PROBES(RUNTIME_PROBE)
#undef RUNTIME_PROBE
};

static struct d_candidate candidate_of(size_t probe, const char *provider)
{
    const char *runtime = runtime_probes[probe].provider;
    return (struct d_candidate){.names = {provider,
                                          g_str_equal(runtime, "hotspot") ? "libjvm.so" : runtime,
                                          "", runtime_probes[probe].name}};
}

/* An adapter makes system calls and takes locks, so it is loaded only if the script needs it. */
static bool start(struct d_probes *probes, GError **error G_GNUC_UNUSED)
{
    for (guint k = 0; k < probes->patterns->len; k++)
        for (size_t i = 0; i < SCRIPT_PROBE_COUNT; i++)
            probes->has_runtime_probes |= d_pattern_may_match(
                d_pattern_at(probes, k), runtime_probes[i].provider, runtime_probes[i].name);
    return true;
}

/*
 * A native program may load a runtime later. Under -Z it therefore gets the probes of all runtimes,
 * which do not count as matches yet.
 */
static void exec_started(struct d_probes *probes, struct d_exec *exec)
{
    const char *running = !g_strcmp0(exec->runtime, "java") ? "hotspot" : exec->runtime;
    for (size_t i = 0; probes->target && i < SCRIPT_PROBE_COUNT; i++) {
        g_autofree char *provider = d_provider_name(runtime_probes[i].provider, exec);
        struct d_candidate candidate = candidate_of(i, provider);
        candidate.is_tentative = g_strcmp0(running, runtime_probes[i].provider) != 0;
        if (!candidate.is_tentative || (!running && probes->program->options.zdefs))
            exec->state->runtime_sites[i] = d_candidate_enable(probes, exec, &candidate);
    }
}

/* They count once an adapter has asked about them. */
static void exec_ended(struct d_probes *probes, struct d_exec *exec)
{
    for (size_t i = 0; i < SCRIPT_PROBE_COUNT; i++) {
        g_autofree char *provider = d_provider_name(runtime_probes[i].provider, exec);
        struct d_candidate candidate = candidate_of(i, provider);
        for (guint k = 0; exec->state->adapter_has[i] && k < probes->patterns->len; k++) {
            struct d_pattern *pattern = d_pattern_at(probes, k);
            pattern->matched += !pattern->matched && d_pattern_matches(pattern, &candidate);
        }
    }
}

const struct d_provider d_runtime_provider = {
    .start = start, .exec_started = exec_started, .exec_ended = exec_ended};
