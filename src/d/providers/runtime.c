/* The providers ruby, python and hotspot, whose probes calltime's runtime adapters fire. */
#include "d/providers/provider.h"

static const struct {
    const char *provider, *name;
} runtime_probes[] = {
#define RUNTIME_PROBE(identifier, provider, name, arguments) {provider, name},
    SCRIPT_PROBES(RUNTIME_PROBE)
#undef RUNTIME_PROBE
};

/*
 * A native program may load a runtime later. Under -Z it therefore gets the probes of all runtimes,
 * which do not count as matches.
 */
static void exec_started(struct d_probes *probes, struct d_exec *exec)
{
    const char *running = !g_strcmp0(exec->runtime, "java") ? "hotspot" : exec->runtime;
    for (size_t i = 0; probes->target && i < SCRIPT_PROBE_COUNT; i++) {
        const char *name = runtime_probes[i].provider;
        g_autofree char *provider = d_provider_name(name, exec);
        struct d_candidate candidate = {
            .names = {provider, g_str_equal(name, "hotspot") ? "libjvm.so" : name, "",
                      runtime_probes[i].name},
            .is_tentative = g_strcmp0(running, name) != 0,
        };
        if (!candidate.is_tentative || (!running && probes->program->options.zdefs))
            exec->state->runtime_sites[i] = d_candidate_enable(probes, exec, &candidate);
    }
}

const struct d_provider d_runtime_provider = {.exec_started = exec_started};
