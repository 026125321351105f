/* Keeps the agent within the program's seccomp filters: see segment/sandbox.h. */
#pragma once

#include "agent/agent.h"

/* Takes note of the filters that the recorder has put in, and of each change. */
void seccomp_review(void);
/* Whether the system call that is about to be made asks for a filter or for strict mode. */
bool seccomp_is_installing(const struct registers *registers);
/* Around such a call. The filter may be NULL. */
struct sandbox_filter *seccomp_before(const struct registers *registers);
void seccomp_after(struct sandbox_filter *filter, int64_t result);
/* In the child of a fork, which has none of the other threads. */
void seccomp_after_fork(void);

bool seccomp_allows_words(const uint64_t words[7]);
#define seccomp_allows(...) seccomp_allows_words((const uint64_t[7]){__VA_ARGS__})
