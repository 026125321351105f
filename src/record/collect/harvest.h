/*
 * Moves the threads that have ended into the results, and gives their shared memory back to the
 * agent. An exec state is retired once its last process has been harvested.
 *
 * Reading and estimating a large tree takes tens of milliseconds, and other processes cannot start
 * or load a library while the run's lock is held. So such a thread is taken off its exec state's
 * list and given to a worker, which takes the lock only to add the results. Its process stays until
 * then. If the workers fall behind, the caller does the work, which holds the program back and
 * keeps memory bounded.
 */
#pragma once

#include "record/collect/collection.h"

/* Harvests what has ended since the last call. */
void harvest_poll(struct collection *collection);
/* Waits for the workers, and lets go of the run's lock meanwhile. */
void harvest_await(struct collection *collection);
/* Ends all that still runs, as of the run's end, and harvests it. Its memory is left as it is.
 * Like harvest_await, it lets go of the lock. */
void harvest_all(struct collection *collection);
