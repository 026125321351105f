/* Tells the recorder which code serves only the runtime's events: see segment/event_code.h. */
#pragma once

#include "runtimes/calibration.h"
#include "segment/event_code.h"

/*
 * Runs LOOP_MANAGED once. The hooks must be in place, and the session must not be recording yet.
 * `code` has what the stack cannot tell, such as a function that the delivery calls through a
 * table of imports, where the recorder does not follow.
 */
void delivery_describe(void (*run)(enum calibration_loop), struct event_code code);
