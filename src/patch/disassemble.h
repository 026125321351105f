/* Machine code as people read it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct disassembly {
    unsigned size;
    char text[128];
    const char *kind; /* its class in an instruction mix. The string is static */
    uint64_t target;  /* of a direct branch or call, or an operand relative to the code; or 0 */
    bool branches;    /* control may go to the target itself */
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
