/*
 * An observer sees each event as it happens. There are two: flow, and the D interpreter. Both are
 * part of the agent and live by its rules, and neither is re-entered with the same `scratch`.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "segment/hooks.h"

/* What an observer knows of the calling thread. */
struct observation {
    void *observer_memory; /* see record/client.h */
    /* Zero when the thread starts. A signal handler that interrupts an observer gets other scratch
     * words, but the same thread words. */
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
/* True once calltime has detached or died: nobody will read the observer_memory again. */
bool observer_finished(void);
/* For a runtime adapter's probe: runs `fire` as an event of the calling thread. */
void observer_run(void (*fire)(const struct observation *, const void *), const void *argument);

/* The D interpreter, in script/. */
void script_enter(const struct observation *observation, uint32_t function);
void script_return(const struct observation *observation, uint32_t function);
void script_probe(const struct observation *observation, uint32_t argument);
/* A CPU-time tick, from a signal handler. `registers` is NULL. */
void script_tick(const struct observation *observation, uint64_t address, bool in_kernel);
void script_thread_end(const struct observation *observation);
extern const struct script_api script_api;
