/* What the current session needs to hear of. */
#pragma once

#include <stdbool.h>

struct python_needs {
    bool calls;   /* of Python functions, for the agent */
    bool c_calls; /* from Python's events, and not from wrappers.h */
    bool entry_probe, return_probe, line_probe;
    bool allocations;
    bool greenlets;     /* the program may be using them */
    bool running_calls; /* each thread is in calls that began before the session */
    /* Events have more to do than enter and leave, so they take their longer path. */
    bool extras;
};

extern struct python_needs python_needs;

/* Begins a session. */
void python_needs_prepare(void);
