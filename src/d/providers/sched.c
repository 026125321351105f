/* The sched provider, as far as system calls show it: see vm/syscall_events.c. */
#include "d/providers/provider.h"

static uint32_t enable(struct d_probes *probes, const char *name)
{
    return d_candidate_enable_everywhere(
        probes, &(struct d_candidate){.names = {"sched", "", "resume", name}});
}

/* The sites reach each exec with those of the syscall provider. */
static bool start(struct d_probes *probes, GError **error G_GNUC_UNUSED)
{
    probes->system.off_cpu = enable(probes, "off-cpu");
    probes->system.on_cpu = enable(probes, "on-cpu");
    probes->has_system_probes |= probes->system.off_cpu || probes->system.on_cpu;
    return true;
}

const struct d_provider d_sched_provider = {.start = start};
