/*
 * Go's own table of functions, "pclntab", which its runtime needs and so `strip` leaves in. It
 * gives names, lines and frame sizes. The formats of Go 1.18 and later are read.
 */
#pragma once

#include "symbols/binary.h"

struct go_function {
    uint64_t address, size;
    const char *name; /* lives as long as the binary */
    bool is_outermost;
    bool switches_stacks; /* so its frame size does not lead to its caller */
    const uint8_t *entry; /* private */
};

struct go_line {
    const char *file; /* or NULL */
    uint32_t line;
    uint64_t until; /* the address up to which this holds */
};

bool go_table_is_go(const struct binary *binary);
/* NULL if the binary has none. It must not outlive the binary, and is freed with g_free. */
struct go_table *go_table_open(const struct binary *binary);
bool go_table_function_at(const struct go_table *table, uint64_t address,
                          struct go_function *function);
/* The bytes between the stack pointer and the return address, or -1. */
int32_t go_table_frame_size(const struct go_table *table, const struct go_function *function,
                            uint64_t address);
struct go_line go_table_line(const struct go_table *table, const struct go_function *function,
                             uint64_t address);
