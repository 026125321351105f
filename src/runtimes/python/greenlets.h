/* Gives each greenlet, and so each task of gevent and eventlet, a stack of its own in the agent. */
#pragma once

#include <stdbool.h>

/* To be called before an event is recorded. Returns whether the thread has changed to another
 * greenlet since its last event. */
bool python_greenlets_follow(void);
/* Stops listening on the calling thread. Other threads do so at their next switch. */
void python_greenlets_unhook(void);
