/* Where a module's code came from, by its DWARF. Only the units that are asked about are read. */
#pragma once

#include "symbols/binary.h"

typedef struct lines lines_t;

#define LINES_NOT_INLINED UINT32_MAX

/* Files, units and names last as long as `lines`, and each is at one address. */
struct lines_file {
    char *path; /* absolute, or starting with "./" if the build hid where it ran */
    char *md5;  /* in hexadecimal, or NULL */
};

struct lines_unit {
    const char *name, *directory, *producer;
};

struct lines_range {
    uint64_t start, end;
};

struct lines_inlining {
    uint32_t parent; /* an earlier one, or LINES_NOT_INLINED */
    const char *name;
    const struct lines_file *call_file; /* or NULL */
    uint32_t call_line;
    uint64_t entry; /* 0 if it has no code, or stands for no call */
};

/* Holds up to the next row's address. */
struct lines_row {
    uint64_t address;
    const struct lines_file *file; /* NULL for code of no line */
    uint32_t line;
    uint32_t inlining;
};

typedef struct lines_function {
    const struct lines_unit *unit;
    const struct lines_file *file; /* of its definition, or NULL */
    uint32_t line;
    const char *symbol; /* or NULL */
    GArray *ranges;     /* struct lines_range. Code from an assembler may have none */
    GArray *inlinings;  /* struct lines_inlining */
    GArray *spans;      /* private: the ranges of the inlinings */
    struct lines_table *table;
} lines_function_t;

/* NULL if there is no DWARF and no table of Go's; the error is set only if there is some that
 * cannot be read. */
struct lines *lines_open(struct binary *binary, GError **error);
void lines_close(struct lines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lines_t, lines_close)

/* The function at an address, or NULL if no unit covers it. */
struct lines_function *lines_function_at(struct lines *lines, uint64_t address);
void lines_function_free(struct lines_function *function);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(lines_function_t, lines_function_free)

/* The struct lines_row of one range of a function's code, ascending from its start. */
GArray *lines_rows(struct lines *lines, const struct lines_function *function,
                   struct lines_range range);

/* A file's name as a compiler wrote it, in the form of lines_file.path. The caller frees it. */
char *lines_path(const char *directory, const char *name);
