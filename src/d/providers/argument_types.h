/*
 * The types of args[N] in the pid provider's probes, from the target's DWARF.
 *
 * A script is compiled before its target starts, so this looks at files and not at a process: the
 * command's program with the libraries that ldd lists, or what a running process has mapped.
 */
#pragma once

#include <sys/types.h>

#include "d/compiler/program.h"

typedef struct d_target_files d_target_files_t;

/* `command` may be NULL, and `pid` 0. No file is opened until a type is asked for. */
struct d_target_files *d_target_files_new(char **command, pid_t pid);
void d_target_files_free(struct d_target_files *files);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(d_target_files_t, d_target_files_free)

/* Its `self` is a struct d_target_files. */
d_argument_typer d_argument_type;

/* Whether a program only prepares to execute another, as a shell or env does. */
bool d_is_launcher(const char *path);
