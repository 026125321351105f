/* Runs a compiled program: BEGIN, the target and the timers, then END. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "d/compiler/program.h"

struct d_session_request {
    const struct d_source *sources;
    size_t source_count;
    char **command; /* or NULL */
    pid_t pid;      /* or 0 */
    bool list_only;
    FILE *output;
};

/* Returns dtrace's exit status, which is 1 if it sets an error. */
int d_session_run(struct d_program *program, const struct d_session_request *request,
                  GError **error);
