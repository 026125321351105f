/*
 * The agent is a guest in the program. It calls no libc, touches no vector register, holds no
 * descriptor and never exits.
 *
 * It works on one thread's record at a time, and marks the record as busy meanwhile. A signal that
 * comes then is put off until the work is done (tasks/signals.c), so nothing here has to be safe
 * against being entered again. The recorder reads records while they change, so what it follows is
 * published only once it is whole.
 */
#pragma once

#include "agent/system_call.h"
#include "segment/pages.h"
#include "segment/segment.h"

#pragma GCC visibility push(hidden)

#define likely(condition)   __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#define ALWAYS_INLINE       static inline __attribute__((always_inline))
#define COLD                __attribute__((cold, noinline))

/* States an invariant. The sanitized build, which CI runs, stops the program where one is broken.
 */
#ifdef AGENT_CHECKED
#define agent_assert(condition) ((condition) ? (void)0 : __builtin_trap())
#else
#define agent_assert(condition) ((void)sizeof !(condition))
#endif

/* Private to one address space. */
struct agent {
    struct segment *segment;
    struct process *process;
    struct thread *idle;             /* the record of threads that are not measured */
    bool confined;                   /* a seccomp filter forbids reading the CPU clock */
    const struct observer *observer; /* or NULL */
    bool observes_calls;             /* it is told of each one */
    /* Told of each span's time off the processor as the span ends, and of 0 after the agent's own
     * work has been off it; or NULL. */
    void (*note_off_cpu)(struct thread *thread, uint64_t ns);
    struct settings settings;
};

extern struct agent agent;
/* The recorder has died or let go. The segment may then read as zeros. */
extern volatile bool agent_detached;

/* The recorder sees stores in program order. */
#define publish(place, value) __atomic_store_n(&(place), (value), __ATOMIC_RELEASE)

ALWAYS_INLINE struct thread *agent_thread(void)
{
    return (struct thread *)guest_thread_word(offsetof(struct thread, self));
}

static inline uint32_t agent_offset(const void *address)
{
    return (uint32_t)((const char *)address - (const char *)agent.segment);
}

static inline void *agent_at(uint32_t offset)
{
    return (char *)agent.segment + offset;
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
    return agent_at((function & FUNCTION_SERIAL_MASK) * DEFINITION_ALIGNMENT);
}

void *memcpy(void *restrict to, const void *restrict from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);
size_t strlen(const char *text);

#pragma GCC visibility pop
