/* Walks a machine stack, choosing for each frame the best way that there is to its caller. */
#pragma once

#include "stacks/native/space.h"
#include "stacks/runtimes/reader.h"

/* Appends struct named_frame, innermost first, and returns whether they reach the thread's start.
 * `reader` may be NULL. `unmapped` is set if the walk met an address that the space does not know.
 */
bool unwind_stack(struct space *space, struct reader *reader, struct cursor cursor, GArray *frames,
                  bool *unmapped);
