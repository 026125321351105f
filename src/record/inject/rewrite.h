/*
 * Changes the code of a process from outside, in as short a pause as can be. The patched pages are
 * prepared here while the process runs, so that during the pause each run of pages takes one write.
 */
#pragma once

#include "record/state/mappings.h"

enum rewrite_direction {
    REWRITE_PATCH,
    REWRITE_RESTORE
};

/* While the process runs: prepares the pages, and has the kernel copy them. */
GArray *rewrite_prepare(const GArray *mappings, int memory, enum rewrite_direction direction);
/* While it is stopped. `tid` is one of the threads that the caller holds. */
bool rewrite_commit(const GArray *runs, pid_t tid);

struct rewrite_run {
    uint64_t address;
    size_t size;
    uint8_t *bytes;
};

/* The patch that holds an address, or NULL. */
const struct plan_patch *rewrite_patch_at(const struct mapping *mapping, uint64_t address);
