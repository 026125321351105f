/* The dtrace provider: BEGIN, END and ERROR. They have the same ids as in DTrace. */
#include "d/providers/provider.h"

static uint32_t enable(struct d_probes *probes, const char *name, uint32_t id)
{
    return d_candidate_enable_everywhere(
        probes, &(struct d_candidate){.names = {"dtrace", "", "", name}, .id = id});
}

static bool start(struct d_probes *probes, GError **error G_GNUC_UNUSED)
{
    probes->begin = enable(probes, "BEGIN", D_BEGIN_ID);
    probes->end = enable(probes, "END", D_END_ID);
    probes->error = enable(probes, "ERROR", D_ERROR_ID);
    d_program_head(probes->program)->error_site = probes->error;
    return true;
}

const struct d_provider d_dtrace_provider = {.start = start};
