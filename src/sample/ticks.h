/* Samples of the instruction pointer. They must be placed while the mappings that they hit exist.
 */
#pragma once

#include "record/recording.h"

void ticks_collect(struct recording *recording);
void ticks_collect_thread(struct thread_record *thread);
