/* Getting into one running process. */
#pragma once

#include "record/inject/server.h"

struct attach_status {
    unsigned processes; /* that were attached to */
    bool detached;
    uint64_t attach_pause_ns, detach_pause_ns; /* the longest that all of one's threads were held */
    char *left_out; /* a sentence about children that are not measured, or NULL */
};

/* It takes the run's lock. */
bool attach_process(struct server *server, pid_t pid, struct attach_status *status, GError **error);
