/*
 * Which locks a blocked thread of an interpreter holds, and which it waits for, as read from its
 * frames. Each is known by a few numbers, its *keys*: its address, say, or the id of its owner. One
 * thread waits for another if it awaits a key that the other holds.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "segment/lines.h"

enum {
    MAX_AWAITED_KEYS = 3,
    MAX_HELD_KEYS = 32
};

struct lock_keys {
    uint64_t awaited[MAX_AWAITED_KEYS]; /* 0 stands for none */
    uint64_t held[MAX_HELD_KEYS];
    unsigned held_count;
};

/* `futex` is the address that the thread waits on. */
struct lock_keys lock_keys_of_python(pid_t tid, const struct interpreter_frames *frames,
                                     uint64_t futex);
struct lock_keys lock_keys_of_ruby(pid_t tid, const struct interpreter_frames *frames);

static inline bool lock_keys_awaits(const struct lock_keys *keys, uint64_t key)
{
    for (int i = 0; key && i < MAX_AWAITED_KEYS; i++)
        if (keys->awaited[i] == key)
            return true;
    return false;
}

static inline bool lock_keys_block(const struct lock_keys *holder, const struct lock_keys *waiter)
{
    for (unsigned i = 0; i < holder->held_count; i++)
        if (lock_keys_awaits(waiter, holder->held[i]))
            return true;
    return false;
}
