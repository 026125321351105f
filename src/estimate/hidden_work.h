/*
 * A sample goes to the oldest instruction that has not finished. While that is one of a hook's
 * loads, the processor already runs the program's instructions behind it, and so they seem to take
 * no time. Samples in a stub therefore hold some of the program's work, of two kinds:
 *
 * - That of the stub's own function. The more of a function's samples are in its own code, the more
 *   work it has to do behind its hooks. A long function gets most of their samples, and an empty
 * one none.
 * - The call and the return. No caller can be quicker than its calls, which gives a floor to one
 *   that does little else.
 */
#pragma once

#include "estimate/thread_data.h"

/* Moves that work from the samples of stubs to those of the program's functions. `sample_ns` is the
 * CPU time that one sample stands for, and `guess_ns` that of the samples which outweigh a guess.
 */
void hidden_work_restore(struct thread_snapshot *snapshot, double sample_ns, double guess_ns);
