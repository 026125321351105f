/*
 * Moves a StackMapTable to a new layout. Probes leave the locals and the operand stack as they
 * were, so only offsets change, and no class need be loaded to merge types.
 */
#pragma once

#include "runtimes/java/classfile/layout.h"

/* Writes the attribute's body, with frames for the added code. `old_table` may be empty. */
void stack_map_write(struct writer *out, struct span old_table, struct layout *layout,
                     const struct probe_constants *constants);
