/*
 * A profile names every address that its code refers to, so all the code that ran is decoded while
 * the user waits. Nearly all of it is a few common instructions, whose length and target this finds
 * several times faster than a full decoder.
 */
#pragma once

#include "patch/disassemble.h"

enum {
    QUICK_DECODE_READS = 16 /* bytes, at most */
};

/* Returns the instruction's length, or 0 if it takes a full decoder. The target is 0 for none. */
unsigned quick_decode(const uint8_t *bytes, uint64_t address,
                      struct disassembly_reference *reference);
