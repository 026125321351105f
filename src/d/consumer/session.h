/*
 * Runs a compiled script from start to end. With a target, the session is the client of a recording
 * (record/client.h), whose callbacks drive it:
 *
 *   exec_started       gives the new program the bytecode, and a copy of the global variables
 *   choose_*           lets the providers enable probes in each module
 *   exec_ready         reports what matched, fires BEGIN, and only then lets the probes fire
 *   poll               reads records and fires the tick probes, until exit() or an interrupt
 *
 * Without a target it makes the same calls itself, on private memory.
 */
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
