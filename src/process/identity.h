/* Which thread or program an id stands for. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* The id that a thread has in its own PID namespace, as in a container. */
pid_t identity_own_id(pid_t tid);
/* A number that an exec changes, or 0 if the thread has gone or may not be looked at. */
uint64_t identity_of_program(pid_t tid);
