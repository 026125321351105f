/* Finds who held a lock while a thread waited for it. A `lock` is any number that stands for one.
 */
#pragma once

#include "agent/agent.h"

void holders_note_waiter(uint64_t lock, uint64_t since_ns);
/* The calling thread is about to wake those that wait for the lock. */
void holders_note_release(struct thread *thread, uint64_t lock, uint64_t now_ns);
/* Fills in the holder of a wait that has just ended, if one is known. */
void holders_find(uint64_t lock, uint64_t start_ns, uint64_t end_ns, struct wait_key *key);
