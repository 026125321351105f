#include "d/providers/pid_names.h"

#include <string.h>

bool d_pattern_names_offsets(const struct d_pattern *pattern)
{
    const char *name = pattern->parts[PART_NAME];
    return strpbrk(name, G_CSET_DIGITS) || (*name && !name[strspn(name, "abcdef")]);
}

bool d_pattern_names_function_probe(const struct d_pattern *pattern)
{
    return !d_pattern_names_offsets(pattern);
}

/* A ? is allowed, since it is the only way to write the :: of a C++ name. */
bool d_pattern_names_inlined(const struct d_pattern *pattern)
{
    const char *function = pattern->parts[PART_FUNCTION];
    return *function && !strpbrk(function, "*[") && !d_pattern_names_offsets(pattern);
}

struct d_candidate d_pid_candidate(const char *provider, const char *module_path,
                                   bool is_executable, d_pattern_test *accepts)
{
    return (struct d_candidate){.names = {provider, basename(module_path)},
                                .is_executable = is_executable,
                                .needs_exact_provider = true,
                                .accepts = accepts};
}

bool d_pid_module_is_wanted(const struct d_probes *probes, const struct d_candidate *candidate)
{
    for (guint i = 0; i < probes->patterns->len; i++)
        if (d_pattern_matches_module(d_pattern_at(probes, i), candidate))
            return true;
    return false;
}
