/*
 * Finds the function at an address without decoding any code: by the symbols, and else by the
 * ranges of .eh_frame, which a stripped file still has.
 */
#pragma once

#include "symbols/symbol_table.h"

struct indexed_function {
    uint64_t address, size;      /* both 0 for code that is in no known function */
    const struct symbol *symbol; /* or NULL */
};

/* It must not outlive the binary. */
struct function_index *function_index_new(struct binary *binary);
void function_index_free(struct function_index *index);
/* A part that the compiler split off counts as its function. */
struct indexed_function function_index_find(struct function_index *index, uint64_t address);
/* Demangled, or like "libz.so.1+0x1f20" if there is no symbol. The caller frees it. */
char *function_index_name(const struct function_index *index,
                          const struct indexed_function *function);
/* Whether an address is in one of the stubs through which other modules are called. */
bool function_index_is_plt(const struct binary *binary, uint64_t address);
