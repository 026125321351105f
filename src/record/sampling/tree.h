/* The call tree that samples add up to, for all threads, and its conversion to a profile. */
#pragma once

#include "profile/profile.h"
#include "record/state/options.h"
#include "stacks/stacks.h"

struct tree_time {
    int64_t user_ns, sys_ns, blocked_ns;
    int64_t ready_ns; /* waiting for a processor */
};

struct tree *tree_new(uint64_t context_limit, const struct stack_function *unknown_callers,
                      const struct stack_function *other_callers);
void tree_free(struct tree *tree);

/* These return a row. Past a limit, rows are shared, so that memory stays bounded. */
uint32_t tree_add_process(struct tree *tree, struct profile_process process);
uint32_t tree_add_thread(struct tree *tree, uint32_t process, pid_t tid);
/* A program's runtime and a thread's name may come to be known later. */
void tree_describe(struct tree *tree, uint32_t thread, const char *name, const char *runtime);

/* The context of a stack of struct named_frame, which is `whole` if it reaches the thread's start.
 * The frames may be changed. Some may have no names yet, and the number is then that of a draft,
 * which the other functions here take in place of a context. */
uint32_t tree_context(struct tree *tree, uint32_t thread, GArray *frames, bool whole);
void tree_add_time(struct tree *tree, uint32_t context, struct tree_time time);
void tree_add_instruction(struct tree *tree, uint32_t context, uint64_t address, uint64_t cpu_ns);

/* Finishes the drafts whose names have come, and tells options->functions_called of the functions
 * that are new since the last call. */
void tree_report_functions(struct tree *tree, const struct record_options *options);
/* Adds all that has been sampled to a profile of the same run. */
void tree_fill(struct tree *tree, struct profile *profile);
