/*
 * A thread's latest polls, by which a sample of the instruction pointer gets a context.
 *
 * Calls come and go far faster than polls, so the node that is found is seldom the one that was on
 * top at the sample. But it is drawn from the same stretch of the run, with the same odds, and so
 * sums over many samples come out right.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct trail;

/* Free it with g_free. */
struct trail *trail_new(void);
/* `node` is 0 for time that is left out. */
void trail_add(struct trail *trail, uint64_t time_ns, uint64_t node, bool in_hook);
/* The node of the last poll up to a moment, or 0. */
uint64_t trail_node(const struct trail *trail, uint64_t time_ns);
/* That of a poll near the moment that found the agent at work. Without one, as trail_node. */
uint64_t trail_node_in_hook(const struct trail *trail, uint64_t time_ns);
