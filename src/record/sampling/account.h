/*
 * Where one thread's time went since its account was last settled.
 *
 * CPU time comes from samples, which are scaled up if the kernel has charged the thread more, as
 * when calltime had to wait for a processor itself. Blocked time comes from polls. What is left of
 * the elapsed time was spent waiting for a processor, and is spread in proportion to CPU time. So a
 * thread's wall times add up to the time for which it was watched.
 */
#pragma once

#include "record/sampling/tree.h"

/* A thread's two clocks. */
struct account_moment {
    uint64_t wall_ns, cpu_ns;
};

struct account {
    GHashTable *entries; /* by context */
    struct account_moment since;
};

void account_open(struct account *account, struct account_moment now);
void account_close(struct account *account);
void account_add_cpu(struct account *account, uint32_t context, uint64_t ns, bool in_kernel);
void account_add_blocked(struct account *account, uint32_t context, uint64_t ns);
/* Moves the times into the tree, and starts afresh. */
void account_settle(struct account *account, struct tree *tree, struct account_moment now);
