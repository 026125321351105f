/* Adds a thread's estimated tree to the contexts of the results. */
#pragma once

#include "record/collect/results.h"

/* A table whose keys are two 32-bit numbers side by side. */
GHashTable *contexts_new_index(void);
/* `shared` is whether other threads have been or will be added to the same row. */
void contexts_add(struct results *results, const struct thread_record *thread, struct tally *tally,
                  uint32_t row, bool shared);
