/* Which program a process is running. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* A number that an exec changes, or 0 if the thread has gone or may not be looked at. */
uint64_t identity_of_program(pid_t tid);
