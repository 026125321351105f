/* The processes that calltime started or attached to: their end, and the resources they used. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

struct program {
    pid_t pid; /* of the first process */
    bool attached;
    bool first_has_ended;
    char *command;
    int pidfd;           /* or -1 */
    int status;          /* wait(2)'s, or -1 */
    GArray *members;     /* private; the first process leads */
    struct rusage usage; /* of all of them */
};

void program_init(struct program *program, pid_t pid, char *command);
void program_clear(struct program *program);
/* Adds a process, unless it is known. With `from_now`, what it has used so far is left out. */
void program_add(struct program *program, pid_t pid, bool from_now);

/* Whether all have ended. It does not block. For a program that calltime started, it takes the
 * status and the final usage. */
bool program_has_ended(struct program *program);
/* Sets `usage` from /proc, for processes that still run. */
void program_read_usage(struct program *program);
/* Leaves out what the processes have used so far. */
void program_reset_usage(struct program *program);
/* As a shell reports a status from wait(2). */
int program_exit_status(int status);
