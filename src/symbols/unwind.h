/* What .eh_frame says about code: where each piece lies, and where exceptions land. */
#pragma once

#include "symbols/binary.h"

enum unwind_start {
    UNWIND_AFTER_CALL, /* the return address is on top of the stack */
    UNWIND_MID_FRAME,  /* a frame is already there, as in the cold part of a function */
    UNWIND_NO_CALLER,  /* the start of a thread, or a signal trampoline */
};

struct unwind_range {
    uint64_t address;
    uint64_t size;
    enum unwind_start start;
};

/*
 * Returns a struct unwind_range for each FDE, in the file's order, and appends the address of each
 * landing pad to `landing_pads`, an array of uint64_t or NULL.
 */
GArray *unwind_ranges(const struct binary *binary, GArray *landing_pads);

/* The last range that starts at or before an address, by the sorted table in .eh_frame_hdr. Its
 * size is 0 if there is none. Returns false if the file has no such table. */
bool unwind_range_before(const struct binary *binary, uint64_t address, struct unwind_range *range);
