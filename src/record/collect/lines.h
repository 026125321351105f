/* Takes samples of the source lines that a runtime's threads are running. See segment/lines.h. */
#pragma once

#include "record/collect/collection.h"

/* Looks at each thread of an interpreter that is running. */
void lines_poll(struct collection *collection);
/* Whether samples of the thread's instruction pointer can be turned into lines. */
bool lines_wants_addresses(const struct thread_record *thread);
void lines_add_address(struct collection *collection, struct thread_record *thread,
                       const struct sample *sample);
