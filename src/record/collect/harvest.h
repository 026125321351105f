/*
 * Moves the threads that have ended into the results, and gives their shared memory back to the
 * agent. An exec state is retired once its last process has been harvested.
 */
#pragma once

#include "record/collect/collection.h"

/* Harvests what has ended since the last call. */
void harvest_poll(struct collection *collection);
/* Ends all that still runs, as of the run's end, and harvests it. Its memory is left as it is. */
void harvest_all(struct collection *collection);
