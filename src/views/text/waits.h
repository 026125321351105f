/* Where threads were off the processor, and why. */
#pragma once

#include "views/view.h"

struct waits_options {
    bool with_idle, with_histograms; /* in text */
};

void view_waits(const struct view *view, const struct waits_options *options);
/* For the summary: any deadlock, and the largest wait if the threads that count mostly waited. */
void view_largest_wait(const struct view *view);
