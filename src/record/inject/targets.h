/* The running processes that a recording attaches to: those named, and perhaps their children. */
#pragma once

#include "record/inject/attach.h"

/*
 * Forks, and returns in the child only. The parent passes on signals and the exit status; if it is
 * killed, the child detaches in good order.
 */
void targets_leave_front_process(void);
/* Fails if a process that was named cannot be attached to. It takes the run's lock. */
bool targets_attach(struct server *server, struct attach_status *status, GError **error);
/* Puts the code back, and takes away what calltime mapped. It needs the run's lock, and the server
 * stopped. */
void targets_detach(struct server *server, struct attach_status *status);
