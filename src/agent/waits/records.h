/* A thread's records of waits, and its memory of the last few. */
#pragma once

#include "agent/agent.h"

struct finished_wait {
    struct wait_key key;
    uint64_t ns, end_ns;
    uint64_t count; /* more than 1 where several page faults are seen together */
    uint64_t bytes;
};

void records_add(struct thread *thread, struct finished_wait *wait);
/* Remembers a wait that gets no record. */
void records_remember(struct thread *thread, struct wait_cause cause, uint64_t ns, uint64_t end_ns);
/* When a wait that begins now really began. Runtimes ask for a lock with a timeout, and then at
 * once ask again, perhaps on another futex. */
uint64_t records_waiting_since(const struct thread *thread, uint64_t now_ns);
/* What the thread has waited for, if it has waited for most of the time between the two. */
struct wait_cause records_main_cause(const struct thread *thread, uint64_t from_ns, uint64_t to_ns);
