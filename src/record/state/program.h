/* The process that calltime started or attached to: its end, and the resources that it used. */
#pragma once

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

struct program {
    pid_t pid;
    bool attached;
    char *command;
    int pidfd;  /* or -1 */
    int status; /* wait(2)'s, or -1 */
    struct rusage usage, usage_before;
};

/* Does not block. For a program that calltime started, it takes the status and the final usage. */
bool program_has_ended(struct program *program);
/* Sets `usage` from /proc, for a program that still runs. */
void program_read_usage(struct program *program);
/* Leaves out what the program has used so far. */
void program_reset_usage(struct program *program);
/* As a shell reports a status from wait(2). */
int program_exit_status(int status);
