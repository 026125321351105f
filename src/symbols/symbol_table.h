/* The symbols that lie in a module's code, from all its tables and its separate debug file. */
#pragma once

#include "symbols/binary.h"

enum symbol_kind {
    SYMBOL_RESOLVER, /* an ifunc: the address is that of the function that picks one */
    SYMBOL_FUNCTION,
    SYMBOL_LABEL,
    SYMBOL_DATA,
};

struct symbol {
    uint64_t address;
    uint64_t size;
    const char *name; /* mangled, without a version */
    enum symbol_kind kind;
    bool exported;
    bool obsolete; /* kept only for programs linked against an old version */
    uint8_t binding;
};

struct symbol_table {
    GArray *symbols; /* by address, then kind, then with the most public name first */
    GStringChunk *names;
};

/* Reads the symbols from `start` up to `end`. */
struct symbol_table *symbol_table_read(struct binary *binary, uint64_t start, uint64_t end);
void symbol_table_free(struct symbol_table *table);
/* The first symbol at an address, or NULL. */
const struct symbol *symbol_table_at(const struct symbol_table *table, uint64_t address);

/* Negative if users know the first better than the second: `malloc` before `__libc_malloc`. */
int symbol_compare_names(const struct symbol *first, const struct symbol *second);
/* For the name of a part that the compiler split off, the length of its function's name, or 0. */
size_t symbol_cold_parent_length(const char *name);
/* C++ with its parameters, Rust without its hash, anything else as it is. The caller frees it. */
char *symbol_demangle(const char *name);
