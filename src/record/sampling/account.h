/*
 * Where one thread's time went since its account was last settled.
 *
 * CPU time comes from samples, and blocked time from polls. What is left of the elapsed time was
 * spent waiting for a processor, and is spread in proportion to CPU time. So a thread's wall times
 * add up to the time for which it was watched.
 */
#pragma once

#include "record/sampling/tree.h"

struct account {
    GHashTable *entries; /* by context */
    uint64_t since_ns;
};

void account_open(struct account *account, uint64_t now_ns);
void account_close(struct account *account);
void account_add_cpu(struct account *account, uint32_t context, uint64_t ns, bool in_kernel);
void account_add_blocked(struct account *account, uint32_t context, uint64_t ns);
/* Moves the times into the tree, and starts afresh. */
void account_settle(struct account *account, struct tree *tree, uint64_t now_ns);
