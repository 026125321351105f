/* What the harvested threads have measured. Functions are the catalog's. */
#pragma once

#include "estimate/waiting.h"
#include "record/collect/catalog.h"
#include "record/collect/slowest.h"
#include "record/waits/table.h"

struct function_results {
    struct profile_histogram inclusive, exclusive, lifetimes;
    int64_t partial_calls;
    int64_t timed_calls;
    bool estimated;
    bool sampled;
};

struct results {
    const struct run *run;
    struct catalog *catalog;
    GArray *processes, *threads, *contexts; /* the profile's structures */
    GArray *functions;                      /* struct function_results, by catalog index */
    GArray *lifetimes;                      /* struct lifetime, by thread */
    struct slowest *slowest;
    GHashTable *instruction_samples;     /* pair_key(function, low half of the address) -> count */
    GArray *newly_sampled;               /* catalog indexes, for first_calls.c to take */
    GHashTable *line_samples;            /* a set of struct line_samples */
    GHashTable *process_rows;            /* a process's serial -> index + 1 */
    GHashTable *shared_rows;             /* name -> index of a thread row that many threads share */
    struct child_index *shared_contexts; /* the index of those rows' contexts */
    struct wait_table *waits;
    GStringChunk *strings;
    double overhead_ns;
};

struct results *results_new(const struct run *run, struct catalog *catalog);
/* For an interim profile. It borrows the original's strings. */
struct results *results_copy(const struct results *results);
void results_free(struct results *results);

/* Makes room for about so many more contexts. */
void results_expect_contexts(struct results *results, guint count);
/* Returns the thread's row, which it may have to share with other threads. */
uint32_t results_thread_row(struct results *results, const struct thread_record *thread,
                            bool *shared);
/* Adds the histograms of a thread whose times have been estimated. */
void results_add_functions(struct results *results, uint32_t row,
                           const struct thread_snapshot *snapshot);
void results_add_instruction_sample(struct results *results, uint32_t function, uint64_t address,
                                    uint32_t weight);
struct function_results *results_function(struct results *results, uint32_t function);
