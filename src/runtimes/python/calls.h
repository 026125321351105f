/*
 * What the two sources of events, monitoring.c and profiling.c, have in common: generators, the
 * work of the longer path, and the probes of D scripts.
 */
#pragma once

#include "runtimes/python/api.h"
#include "segment/script_probes.h"

struct python_event_source {
    /* Hooks every thread, present and future, or says in a note why it cannot. */
    void (*hook)(void);
    void (*unhook)(void);
};

extern const struct python_event_source python_monitoring, python_profiling;

/* Begins a session. */
void python_calls_prepare(void);

/* `frame` is any address that stands for a generator or coroutine while it exists. */
void python_calls_suspend(uint32_t function, const void *frame);
void python_calls_resume(uint32_t function, const void *frame);
void python_calls_finish(uint32_t function, const void *frame);

/*
 * Brings the agent's stack up to date before an event is recorded: follows greenlets, and opens the
 * calls that were running unseen. `enters` says that the event is about to open the innermost
 * frame. Returns false if the session is over.
 */
bool python_calls_catch_up(bool enters);

void python_fire(enum script_probe probe, py_object *code, int line);
