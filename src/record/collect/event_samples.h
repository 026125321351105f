/*
 * Finds out from samples of the instruction pointer what an interpreter's events have cost.
 *
 * That cost can be several times a small method's work, so a calibrated figure that is a little off
 * gives a time that is far off. A share of the samples has no such error, and does not depend on
 * how fast the processor ran. A sample counts as cost if it is in the agent, a stub, the adapter,
 * or the functions by which the interpreter delivers an event. The adapter finds those on its
 * stack, so no symbols are needed; the functions that they call directly are added here.
 */
#pragma once

#include "record/collect/collection.h"

/*
 * The rate that a thread is worth, or 0 if its adapter has not described the code of its events.
 * A sample takes over 10 us on a virtual machine, so the full rate is kept for dense calls: the
 * larger the cost's share, the more samples it takes to tell what remains.
 */
unsigned event_samples_rate(struct thread_record *thread);
void event_samples_add(struct collection *collection, struct thread_record *thread,
                       const struct sample *sample, bool is_in_stub);
