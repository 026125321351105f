/* Reads the looks that a thread has taken at itself: see segment/looks.h. */
#pragma once

#include "process/segment_reader.h"

typedef void look_visitor(void *self, const struct logged_look *look, const struct look_step *steps,
                          size_t count);

/* Visits, oldest first, those that were logged since `*position` and have not been written over. */
void look_log_read(const struct segment_reader *reader, const struct thread *thread,
                   uint64_t *position, look_visitor *visit, void *self);
