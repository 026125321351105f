/* Shared by natives.c and native_thunks.S. Thunk i calls what native_bindings[i] says. */
#pragma once

#define THUNK_COUNT 8192
#define THUNK_SIZE  16

/* The layout of struct binding. */
#define BINDING_FUNCTION    0
#define BINDING_ID          8
#define BINDING_STACK_WORDS 12
#define BINDING_SIZE        24
