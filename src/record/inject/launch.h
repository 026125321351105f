/*
 * Starts the program. The child waits on a pipe until it is traced, and then executes the command.
 * It stops at the program's first instruction, gets the agent, and is let go for good.
 */
#pragma once

#include <signal.h>

#include "record/inject/server.h"

/* On success the program runs with the agent in it, and with this signal mask. On failure it has
 * not run at all. It takes the run's lock. */
bool launch_program(struct server *server, const sigset_t *signal_mask, GError **error);
