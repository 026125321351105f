/* Machine code as people read it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* What an instruction does, in terms that hold for any processor. */
enum disassembly_traits {
    DISASSEMBLY_FALLS_THROUGH = 1 << 0,   /* the instruction below it may run next */
    DISASSEMBLY_JUMPS = 1 << 1,           /* to its target, always or on a condition */
    DISASSEMBLY_ACCESSES_MEMORY = 1 << 2, /* by an operand, so it may cause a page fault */
    DISASSEMBLY_SLOW = 1 << 3,            /* it may take many cycles: an access, a division... */
    DISASSEMBLY_INTERRUPTIBLE = 1 << 4,   /* an interrupt may stop it midway */
    DISASSEMBLY_COMPARES = 1 << 5,        /* it only sets the condition for a branch */
};

struct disassembly {
    unsigned size;
    char text[128];
    const char *kind; /* its class in an instruction mix. The string is static */
    uint64_t target;  /* of a direct branch or call, or an operand relative to the code; or 0 */
    unsigned traits;  /* enum disassembly_traits */
};

/* The first of `size` bytes, at least 1. What is no instruction gives one byte of data. */
void disassemble(const uint8_t *bytes, size_t size, uint64_t address, struct disassembly *result);

struct disassembly_reference {
    uint64_t target;
    bool is_jump; /* direct, conditional or not, as opposed to a call or an operand */
};

/* Adds a struct disassembly_reference for each target in a run of code. Far cheaper than text. */
void disassemble_references(const uint8_t *bytes, size_t size, uint64_t address,
                            GArray *references);
