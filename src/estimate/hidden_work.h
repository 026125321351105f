/*
 * A sample goes to the oldest instruction that has not finished. While that is one of a hook's
 * loads, the processor already runs the program's instructions behind it, and so they seem to take
 * no time. Samples in a stub therefore hold some of the program's work, of two kinds:
 *
 * - That of the stub's own function. The function is taken to go on behind its hooks as it does on
 *   the whole, so it gets the part of their samples that its own code has of all of its samples. A
 *   long function gets nearly all, and an empty one nothing.
 * - The call and the return. No caller can be quicker than its calls, which gives a floor to one
 *   that does little else.
 */
#pragma once

#include "estimate/thread_data.h"

/* Moves that work from the samples of stubs to those of the program's functions. `sample_ns` is the
 * CPU time that one sample stands for, and `guess_ns` that of the samples which outweigh a guess.
 */
void hidden_work_restore(struct thread_snapshot *snapshot, double sample_ns, double guess_ns);
