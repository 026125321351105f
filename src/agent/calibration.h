/* Measures what the hooks cost on this machine, so that it can be taken out of every time. */
#pragma once

#include <stdbool.h>

#include "agent/agent.h"

/* Takes about a millisecond. The calling thread must have no record yet. */
bool calibration_is_due(void);
void calibration_run(void);
