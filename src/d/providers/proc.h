/* The types of the proc provider's arguments, which the compiler needs before any probe exists. */
#pragma once

#include "d/providers/probes.h"

/*
 * The name of the prelude's inline that args[index] stands for in every probe of the proc provider
 * that the pattern matches. NULL if there is none, or if they differ.
 */
const char *d_proc_argument(const struct d_pattern *pattern, unsigned index);
