/*
 * Some hooks make an interpreter run all its instructions more slowly, so a part of their cost goes
 * with the time in the interpreter's loop and not with the number of calls. Samples tell that time
 * from the time in C functions and operators, which are as quick as ever.
 */
#pragma once

#include "estimate/estimator.h"

/* Moves that part of each row's time from its nodes to its overhead. */
void slowdown_remove(struct estimator *e);
