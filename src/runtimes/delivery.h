/* Finds the code that serves only the runtime's events: see segment/event_code.h. */
#pragma once

#include <stdbool.h>

#include "runtimes/calibration.h"
#include "segment/event_code.h"

/* Both run a loop or two. The hooks must be in place, and the session must not be recording yet. */

/* Returns false if the stack cannot be unwound. `helper` is a function that the delivery calls
 * through a table of imports, where the recorder does not follow; or NULL. */
bool delivery_find(struct event_code *code, void (*run)(enum calibration_loop), const void *helper);
/* Adds the functions that lie on the way to a call in `loop`, and not to one of a C function. */
void delivery_find_detours(struct event_code *code, void (*run)(enum calibration_loop),
                           enum calibration_loop loop);
