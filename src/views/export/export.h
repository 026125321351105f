/* A profile in other tools' formats. Times are in nanoseconds. */
#pragma once

#include "views/view.h"

/* `labels` are KEY=VALUE strings for every sample, or NULL. */
void export_pprof(const struct view *view, char *const *labels);
void export_callgrind(const struct view *view);
void export_folded(const struct view *view);
void export_speedscope(const struct view *view);

/* For each function, a name that also says its type if it is not a plain function. */
GStrv export_names(const struct profile *profile);
/* The program's name. Exports go to shared services, so they carry none of its arguments. */
char *export_program(const struct profile *profile);
