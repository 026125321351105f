/* The sysinfo provider, as far as system calls show it: see vm/sysinfo_events.c. */
#include "d/providers/provider.h"

/* The functions are those of Solaris's kernel. */
static const struct {
    const char *function, *name;
} sysinfo_probes[SYSINFO_PROBE_COUNT] = {
    [SYSINFO_READ] = {"read", "sysread"},        [SYSINFO_BYTES_READ] = {"read", "readch"},
    [SYSINFO_WRITE] = {"write", "syswrite"},     [SYSINFO_BYTES_WRITTEN] = {"write", "writech"},
    [SYSINFO_FORK] = {"cfork", "sysfork"},       [SYSINFO_VFORK] = {"cfork", "sysvfork"},
    [SYSINFO_EXEC] = {"exec_common", "sysexec"},
};

/* The sites reach each exec with those of the syscall provider. */
static bool start(struct d_probes *probes, GError **error G_GNUC_UNUSED)
{
    for (size_t i = 0; i < SYSINFO_PROBE_COUNT; i++) {
        struct d_candidate candidate = {
            .names = {"sysinfo", "", sysinfo_probes[i].function, sysinfo_probes[i].name}};
        probes->system.sysinfo[i] = d_candidate_enable_everywhere(probes, &candidate);
        probes->system.has_sysinfo_probes |= probes->system.sysinfo[i] != 0;
    }
    probes->has_system_probes |= probes->system.has_sysinfo_probes;
    return true;
}

const struct d_provider d_sysinfo_provider = {.start = start};
