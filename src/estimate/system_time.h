/*
 * A wrapper's time is the kernel's. The rest of what the kernel counts as system time comes from
 * page faults, and from system calls within longer functions. Samples that see the kernel overrule
 * this.
 */
#pragma once

#include "estimate/estimator.h"

/* Gives each node its `sys_share`. */
void system_time_split(struct estimator *e);
