/* Getting into a running process, and out again. */
#pragma once

#include "record/recording.h"

/*
 * Forks, and returns in the child only. The parent passes on signals and the exit status; if it is
 * killed, the child detaches in good order.
 */
void attach_leave_front_process(void);
bool attach_process(struct recording *recording, GError **error);

/* Puts the code back, and takes away what calltime mapped. Needs the lock, and no server at work.
 */
void attach_leave(struct recording *recording);
