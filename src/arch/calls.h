/* What machine code tells about calls and frames, for when a stack cannot be unwound by tables. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CALL_MAX_BYTES = 8,
    CALL_EPILOGUE_BYTES = 32
};

/* Whether the bytes just before a return address end with a call. */
bool call_precedes(const uint8_t before[CALL_MAX_BYTES]);
/* Whether that call names its target, and if so how far that is from the return address. */
bool call_is_direct(const uint8_t before[CALL_MAX_BYTES], int64_t *distance);
/* Whether a function moves the stack pointer by an amount that varies, as alloca does. */
bool call_frame_varies(const uint8_t *code, size_t size);
/* For a function that sets up a frame pointer, how far below it the prologue puts the stack
 * pointer. `size` covers the code from the function's start to the place of interest. */
uint64_t call_frame_bytes(const uint8_t *code, size_t size);
/* Whether this code is the end of an epilogue: it returns with at most the frame pointer to pop. */
bool call_frame_is_gone(const uint8_t ahead[CALL_EPILOGUE_BYTES]);
