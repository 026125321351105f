/* Tells the recorder which code serves only the runtime's events: see segment/event_code.h. */
#pragma once

#include "runtimes/calibration.h"

/* Runs LOOP_MANAGED once. The hooks must be in place, and the session must not be recording yet.
 * `helper` is a function that the delivery calls through a table of imports, where the recorder
 * does not follow; or NULL. */
void delivery_describe(void (*run)(enum calibration_loop), const void *helper);
