/*
 * What the two sources of events, monitoring.c and profiling.c, have in common: generators, the
 * calls that were running before them, and the probes of D scripts.
 */
#pragma once

#include "runtimes/python/api.h"
#include "segment/script_probes.h"

/* What a session needs to hear of. */
struct python_needs {
    bool calls; /* of Python functions, for the agent */
    bool c_calls;
    bool entry_probe, return_probe, line_probe;
};

struct python_event_source {
    /* Hooks every thread, present and future, or says in a note why it cannot. */
    void (*hook)(void);
    void (*unhook)(void);
};

extern struct python_needs python_needs;
extern const struct python_event_source python_monitoring, python_profiling;

/* Begins a session. */
void python_calls_prepare(void);

/* `frame` is any address that stands for a generator or coroutine while it exists. */
void python_calls_suspend(uint32_t function, const void *frame);
void python_calls_resume(uint32_t function, const void *frame);
void python_calls_finish(uint32_t function, const void *frame);

/* True the first time that a thread asks in a session. */
bool python_calls_thread_is_new(void);
/* Opens the calls that the thread is in, but for the innermost if that is just starting. */
void python_calls_open_running(bool skip_innermost);

void python_fire(enum script_probe probe, py_object *code, int line);
