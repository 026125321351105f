/* Looking at a recording that goes on. Both need the lock. */
#pragma once

#include "record/recording.h"

struct profile *snapshot_take(struct recording *recording);
/* Ends --delay: what has been measured so far will be left out. */
void snapshot_set_baseline(struct recording *recording);
