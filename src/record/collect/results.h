/* What the harvested threads have measured. Functions are the catalog's. */
#pragma once

#include "record/collect/thread_snapshot.h"

struct function_results {
    struct profile_histogram inclusive, exclusive;
    int64_t partial_calls;
    int64_t samples, own_samples; /* in its instructions, and in what calltime added to it */
    bool estimated;
};

struct results {
    const struct recording *recording;
    GArray *processes, *threads, *contexts; /* the profile's structures */
    GArray *functions;                      /* struct function_results, by catalog index */
    GHashTable *instruction_samples;        /* function << 32 | low half of the address -> count */
    GHashTable *process_rows;               /* a process's serial -> index + 1 */
    GHashTable *shared_rows;     /* name -> index of a thread row that many threads share */
    GHashTable *shared_contexts; /* the index of those rows' contexts */
    GStringChunk *strings;
    double overhead_ns;
};

struct results *results_new(const struct recording *recording);
/* For a snapshot. It borrows the original's strings. */
struct results *results_copy(const struct results *results);
void results_free(struct results *results);

void results_add_thread(struct results *results, const struct thread_record *thread,
                        struct tally *tally);
void results_add_instruction_sample(struct results *results, uint32_t function, uint64_t address,
                                    uint32_t weight, bool is_ours);
struct function_results *results_function(struct results *results, uint32_t function);
