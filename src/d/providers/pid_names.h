/*
 * Which descriptions name which of the pid provider's probes. There are three kinds:
 *
 *   f:entry, f:return   on a function. Any glob matches them.
 *   f:1c                before the instruction at an offset. Only a name that is hexadecimal, or a
 *                       glob with a digit in it, matches these, so f: and f:* do not.
 *   f:entry             at a place where f was inlined. Only a function's name without * or [
 *                       matches these, so that a wildcard gives entries and returns that pair up.
 */
#pragma once

#include "d/providers/probes.h"

bool d_pattern_names_offsets(const struct d_pattern *pattern);
bool d_pattern_names_function_probe(const struct d_pattern *pattern);
bool d_pattern_names_inlined(const struct d_pattern *pattern);

/* A candidate of the pid provider that has no function or name yet. */
struct d_candidate d_pid_candidate(const char *provider, const char *module_path,
                                   bool is_executable, d_pattern_test *accepts);
/* Whether a description of the candidate's kind names its provider and module. */
bool d_pid_module_is_wanted(const struct d_probes *probes, const struct d_candidate *candidate);
