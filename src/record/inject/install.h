/* Gets planned modules measured in a process, through a thread of it that has asked for that. */
#pragma once

#include "record/inject/stub_files.h"

/* Frees `planned`, which is from loader_plan, and adds the stubs to `vmas` or reads those again. It
 * takes the run's lock for moments, so other processes do not wait while this one is patched. */
void install_modules(struct asker *asker, struct stub_files *files, GArray *planned, GArray **vmas);
