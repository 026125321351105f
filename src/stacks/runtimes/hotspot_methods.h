/* Names HotSpot's methods, as the Java adapter does. */
#pragma once

#include "stacks/core/functions.h"
#include "stacks/runtimes/hotspot_layout.h"

struct hotspot_methods *hotspot_methods_new(const struct hotspot_layout *layout,
                                            struct function_table *functions);
void hotspot_methods_free(struct hotspot_methods *methods);
/* Appends the frame of a Method, unless that is hidden. False if there is no Method at the address.
 */
bool hotspot_methods_add_frame(struct hotspot_methods *methods, struct view *view, uint64_t method,
                               GArray *frames);
