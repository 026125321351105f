#pragma once

#include "runtimes/python/calls.h"

extern const struct python_event_source python_evaluator;

/* Where the interpreter keeps its evaluator, and what should be there. */
extern struct python_evaluator_watch {
    py_frame_evaluator *const *slot;
    py_frame_evaluator *expected;
} python_evaluator_watch;

void python_evaluator_hand_over(void);

/* For after each call, which may have put an evaluator of the program's in the adapter's place. */
static inline void python_evaluator_check(void)
{
    if (__builtin_expect(*python_evaluator_watch.slot != python_evaluator_watch.expected, false))
        python_evaluator_hand_over();
}
