/*
 * An observer sees each event as it happens, inside the program. It is linked into the agent and
 * lives by the agent's rules. The agent knows it only by its table of operations, and never enters
 * it twice at once on one thread.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "segment/segment.h"

/* What an observer knows of the calling thread. */
struct observation {
    void *observer_memory; /* see record/client.h */
    /* Zero when the thread starts. */
    uint64_t *thread_words; /* OBSERVER_WORDS of them */
    uint64_t *scratch;      /* likewise */
    int32_t pid, tid;
    /* NULL for a call that ends without returning, and in a runtime adapter. */
    const struct registers *registers;
};

enum {
    OBSERVER_WORDS = 4
};

/* CLOCK_MONOTONIC, and the thread's CPU time less what calltime used, in nanoseconds. */
uint64_t observer_timestamp(void);
uint64_t observer_cpu_time(void);
/* The numbers of the thread's open functions, innermost first. Returns how many were stored. */
unsigned observer_stack(uint32_t *functions, uint64_t *return_addresses, unsigned limit);
/* True once calltime has detached or died: nobody will read the observer's memory again. */
bool observer_finished(void);
/* For a runtime adapter's probe: runs `fire` as an event of the calling thread. */
void observer_run(void (*fire)(const struct observation *, const void *), const void *argument);

/* Sleeps until `ready` holds. Returns false if the recorder has gone meanwhile. */
bool observer_await(bool (*ready)(const void *), const void *argument);
void *observer_memory(void);

/* The clocks at the event. `wall_ns` and `cpu_ns` leave out calltime's cost. */
struct observer_clocks {
    uint64_t timestamp_ns;
    int64_t wall_ns, cpu_ns;
};

struct observer_clocks observer_clocks(void);

enum announcement_kind {
    ANNOUNCE_ENTER,
    ANNOUNCE_RETURN,
    ANNOUNCE_RESUME,
    ANNOUNCE_SUSPEND,
};

/* An event of a long call, which may be told after the fact: see agent/calls/announce.h. */
struct announcement {
    enum announcement_kind kind;
    uint32_t function, depth;
    int32_t pid, tid;
    struct observer_clocks clocks;
    int64_t callees_ns; /* the wall time of all the call's callees by then, the short ones too */
};

typedef void observer_call(const struct observation *observation, uint32_t function);

/* Any operation but thread_end may be NULL. */
struct observer {
    const char *name;                     /* by which a recording asks for it */
    void (*start)(void *observer_memory); /* once in each program, before any event */
    observer_call *enter, *leave;
    observer_call *suspend, *resume; /* of a fiber's or a generator's call */
    /* In place of those four, if the recording's client wants only long calls. It returns how long
     * it has waited. */
    uint64_t (*announce)(const struct announcement *announcement);
    /* At an instruction that the recording's client chose, with the client's argument. */
    void (*probe)(const struct observation *observation, uint32_t argument);
    /* At a tick of the thread's CPU clock. `registers` is NULL. */
    void (*tick)(const struct observation *observation, const struct dwarf_registers *at,
                 bool in_kernel);
    /* These come only if the recording's client wants system calls, and must then all be there. */
    void (*syscall_entry)(const struct observation *observation);
    /* It may come with no entry before it, to a thread that was attached to in a system call. */
    void (*syscall_return)(const struct observation *observation);
    /* In its place after any form of clone, in both the parent and the child. */
    void (*clone_return)(const struct observation *observation, const struct clone_note *note);
    /* In a program that was just executed, before its first instruction. `registers` is NULL. */
    void (*exec_return)(const struct observation *observation);
    /* A signal handler has returned, and rt_sigreturn is next. `registers` is NULL. */
    void (*signal_return)(const struct observation *observation);
    void (*thread_end)(const struct observation *observation);
    const void *adapter_api; /* handed to a runtime's adapter */
};

/* The linker gathers the tables, so the agent names none of them. */
#define DEFINE_OBSERVER(name)                                                                      \
    __attribute__((section(".observers"), used,                                                    \
                   aligned(8))) static const struct observer name##_observer
