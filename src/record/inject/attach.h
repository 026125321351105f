/* Getting into a running process, and out again. */
#pragma once

#include "record/inject/server.h"

struct attach_status {
    bool patched;                              /* the process has yet to get its code back */
    uint64_t attach_pause_ns, detach_pause_ns; /* how long all its threads were held */
};

/*
 * Forks, and returns in the child only. The parent passes on signals and the exit status; if it is
 * killed, the child detaches in good order.
 */
void attach_leave_front_process(void);
/* It takes the run's lock. */
bool attach_process(struct server *server, struct attach_status *status, GError **error);

/* Puts the code back, and takes away what calltime mapped. It needs the run's lock, and the server
 * stopped.
 */
void attach_leave(struct server *server, struct attach_status *status);
