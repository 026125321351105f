/* Takes samples of the source lines that a runtime's threads are running. See segment/lines.h. */
#pragma once

#include "record/collect/collection.h"

/* Looks at each thread of an interpreter that is running. */
void lines_poll(struct collection *collection);
/* For a sample in compiled code. The function is the catalog's. */
void lines_add_compiled(struct collection *collection, struct thread_record *thread,
                        uint32_t function, uint32_t line);
