/*
 * The agent is a guest in the program. It calls no libc, touches no vector register, holds no
 * descriptor, never exits, and may be re-entered by a signal handler at any instruction.
 */
#pragma once

#include "segment/pages.h"
#include "segment/segment.h"

#pragma GCC visibility push(hidden)

#define likely(condition)   __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE       static inline __attribute__((always_inline))
#define COLD                __attribute__((cold, noinline))

/* Private to one address space. */
struct agent {
    struct segment *segment;
    struct process *process;
    struct thread *idle;     /* the %gs base of threads that are not measured */
    bool confined;           /* under a seccomp filter, any system call of ours might be fatal */
    struct call_costs costs; /* the native or the managed ones */
    const struct observer *observer; /* or NULL */
    struct settings settings;
};

extern struct agent agent;
/* The collector has died or let go. The segment may then read as zeros. */
extern volatile bool agent_detached;

/* A node that no function matches. */
extern struct node no_node;

/* Stores are seen in program order by the collector, and by a signal handler. */
#define publish(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)

ALWAYS_INLINE struct thread *agent_thread(void)
{
    struct thread *thread;
    __asm__ volatile("mov %%gs:%c1, %0" : "=r"(thread) : "i"(offsetof(struct lane, thread)));
    return thread;
}

ALWAYS_INLINE struct node *lane_node(const struct lane *lane)
{
    return (struct node *)(lane->current & ~(HOOK_DEPTH_MASK | IN_LEAF));
}

/* Inside a hook, which stays marked as running. */
ALWAYS_INLINE void lane_move_to(struct lane *lane, struct node *node)
{
    publish(lane->current, (uintptr_t)node + 1);
}

static inline void agent_report_loss(enum loss loss)
{
    __atomic_or_fetch(&agent.segment->losses, loss, __ATOMIC_RELAXED);
}

static inline bool agent_finished(void)
{
    return agent_detached || __atomic_load_n(&agent.segment->finished, __ATOMIC_RELAXED);
}

static inline const struct definition *agent_definition(uint32_t function)
{
    return (const void *)((char *)agent.segment +
                          (uint64_t)(function & FUNCTION_SERIAL_MASK) * DEFINITION_ALIGNMENT);
}

void *memcpy(void *restrict to, const void *restrict from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);
size_t strlen(const char *text);

#pragma GCC visibility pop
