/*
 * What the sources of events, monitoring.c, evaluator.c and profiling.c, have in common:
 * the work of the longer path, and the probes of D scripts.
 */
#pragma once

#include "runtimes/python/interpreter/api.h"
#include "runtimes/python/needs.h"
#include "segment/script_probes.h"

struct python_event_source {
    /* Hooks every thread, present and future, or says in a note why it cannot. */
    void (*hook)(void);
    void (*unhook)(void);
    /* For the calibration: makes Python take the same way as when hooked, but to no hook. It is
     * NULL where samples can tell that way from the program's own work, and where nothing can. */
    void (*hook_bare)(bool is_on);
};

extern const struct python_event_source python_monitoring, python_profiling;

/*
 * Brings the agent's stack up to date before an event is recorded: follows greenlets, and opens the
 * calls that were running unseen. `enters` says that the event is about to open the innermost
 * frame. Returns false if the session is over, or the event is of the adapter's own making.
 */
bool python_calls_catch_up(bool enters);

/* The thread that last caught up, by its thread pointer; or NULL. */
extern const void *python_calls_last_thread;

/* Whether an event has to take the longer path, on which it catches up. */
static inline bool python_calls_may_lag(void)
{
    return python_needs.extras ||
           (python_needs.running_calls && python_calls_last_thread != __builtin_thread_pointer());
}

void python_fire(enum script_probe probe, py_object *code, int line);
