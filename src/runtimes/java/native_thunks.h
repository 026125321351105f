/*
 * What natives.c needs from the folder of each processor: an array of thunks, native_thunks, in
 * which thunk i calls what native_bindings[i] says, between probes_enter and probes_leave.
 */
#pragma once

#define THUNK_COUNT 8192
#define THUNK_SIZE  16

/* The layout of struct binding. */
#define BINDING_FUNCTION    0
#define BINDING_ID          8
#define BINDING_STACK_WORDS 12
#define BINDING_SIZE        24

#ifndef __ASSEMBLER__
/* How many words of a function's arguments are on the stack, where a thunk must copy them. */
unsigned native_thunks_stack_words(unsigned integers, unsigned floats);
#endif
