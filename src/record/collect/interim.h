/* Looking at a recording that goes on, without disturbing what its threads are measuring. */
#pragma once

#include "record/collect/collection.h"

struct profile *interim_profile(struct collection *collection);
/* Ends --delay: what has been measured so far will be left out. */
void interim_set_baseline(struct collection *collection);
