/* The pauses of the garbage collector: a `gc` row, and the gc-begin and gc-end probes. */
#pragma once

void gc_begin(void);
