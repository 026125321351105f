/* Samples that the agent's CPU-time timer leaves in a ring in one thread's record. */
#pragma once

#include "sample/source.h"
#include "segment/segment.h"

struct sample_source *ticks_open(struct thread *shared);
