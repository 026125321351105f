/*
 * Finds out from samples of the instruction pointer what an interpreter's events have cost.
 *
 * That cost can be several times a small method's work, so a calibrated figure that is a little off
 * gives a time that is far off. A share of the samples has no such error, and does not depend on
 * how fast the processor ran. A sample counts as cost if it is in the agent, in the adapter, or in
 * the functions by which the interpreter delivers an event. The adapter finds those on its stack,
 * so no symbols are needed; the functions that they call directly are added here.
 */
#pragma once

#include "record/collect/collection.h"

/* Whether the exec's adapter has described the code of its events. */
bool event_samples_wanted(const struct exec_state *exec);
void event_samples_add(struct collection *collection, struct thread_record *thread,
                       const struct sample *sample);
