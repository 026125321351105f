/* Where coroutines and fibers were suspended. */
#pragma once

#include "views/view.h"

/* For the summary of a program that mostly waited: its own function that awaited for longest. */
void view_longest_await(const struct view *view);
