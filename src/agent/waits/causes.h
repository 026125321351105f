/* Tells from the arguments and the result of a system call what it has waited for. */
#pragma once

#include "agent/agent.h"

struct wait_cause causes_of_syscall(struct thread *thread, const struct open_wait *open,
                                    int64_t result, uint64_t wait_ns);
/* For a poll that has just succeeded: the descriptor that was ready, or else the first. */
int causes_polled_descriptor(const struct open_wait *open);
