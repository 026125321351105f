/* Measures what the hooks cost on this machine, so that it can be taken out of every time. */
#pragma once

#include "agent/agent.h"

/* Takes about a millisecond. The calling thread must have no record yet. */
void calibration_run(void);
