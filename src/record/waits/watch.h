/*
 * The agent explains a wait when it ends, and some never do. So the recorder looks from outside at
 * each that has lasted a while: at its descriptor, or at the owner of its lock.
 */
#pragma once

#include "record/state/exec_state.h"
#include "record/waits/found.h"
#include "record/waits/lock_keys.h"

struct watched_wait {
    uint64_t start_ns; /* tells which wait it is */
    uint64_t looked_ns;
    enum label_type label_type;
    const char *text; /* as in struct found_cause */

    bool has_keys;
    struct lock_keys keys;
    bool is_stuck; /* every thread of the process was waiting for another, with no timeout */
    pid_t owner;
    struct open_wait owner_wait; /* WAIT_NONE if the owner was running */
    uint32_t owner_depth;
    uint32_t owner_stack[FOUND_HOLDER_DEPTH]; /* the agent's numbers, innermost first */
};

/* Keeps `thread->watched_wait` up to date. It is cheap enough for each round of polling. */
void watch_open_wait(struct thread_record *thread, uint64_t now);
/* Copies the system call that a thread is in. Returns false if it is in none that is hooked. */
bool watch_read_open_wait(const struct thread_record *thread, struct open_wait *open);
