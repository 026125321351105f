/*
 * Places samples of the instruction pointer in the methods of a runtime that has a JIT compiler.
 *
 * The compiler mixes a method's probes with its own instructions, and the processor overlaps them,
 * so their cost cannot be calibrated. But the adapter describes the compiled code
 * (segment/lines.h), and that tells the two apart. A sample anywhere else, as in the interpreter or
 * in the runtime's own library, goes to the call that polls found on top at that time.
 */
#pragma once

#include "record/collect/collection.h"

bool method_samples_wanted(const struct thread_record *thread);
void method_samples_add(struct collection *collection, struct thread_record *thread,
                        const struct sample *sample);
/* Code is described a little after it begins to run, so a sample in unknown code waits. This places
 * those that were taken up to a moment on CLOCK_MONOTONIC. */
void method_samples_settle(struct collection *collection, struct thread_record *thread,
                           uint64_t until_ns);
