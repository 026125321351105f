/*
 * Does the slow part of listings on a thread of its own while the program runs: it reads the
 * symbols and debug information of modules and the source of scripts, and decodes the functions
 * that have been called. That only saves time later. The listings are the same however far it has
 * come.
 */
#pragma once

#include "listings/source_files.h"
#include "profile/profile.h"

typedef struct read_ahead read_ahead_t;

struct read_ahead *read_ahead_new(void);
void read_ahead_free(struct read_ahead *ahead);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(read_ahead_t, read_ahead_free)

/* Queues functions of one native module, or the source of a runtime's module. `code` has a struct
 * lines_range for each native function, and is kept. */
void read_ahead_add(struct read_ahead *ahead, const struct profile_module *module, GArray *code,
                    bool sampled);
/* Ends the thread, and drops what it has not begun. A later job starts another. */
void read_ahead_stop(struct read_ahead *ahead);
/* After it has stopped: the file of a module, read ahead or not. It belongs to `ahead`. Different
 * modules may be asked for side by side. */
struct module_file *read_ahead_file(struct read_ahead *ahead, const struct profile_module *module);
/* After it has stopped: the source files that it has read. */
const struct source_files *read_ahead_sources(const struct read_ahead *ahead);
