/* Values as records and keys hold them, read back with their addresses turned into names. */
#pragma once

#include <sys/types.h>

#include "d/providers/exec.h"

struct d_value {
    uint64_t integer;
    char *bytes; /* NULL for a scalar; NUL-terminated. A stack has one frame on each line. */
    size_t length;
};

/* Where the values came from. */
struct d_origin {
    struct recording *recording; /* NULL if there is no target */
    const struct d_exec *exec;
    pid_t pid;
};

struct d_reader {
    const uint64_t *next, *end;
    const struct d_origin *origin;
};

/* Returns false, having stored nothing, if the words are damaged. */
bool d_values_read(struct d_reader *reader, const struct d_type *const *types, unsigned count,
                   struct d_value *values);
void d_values_clear(struct d_value *values, unsigned count);
double d_float_of(const struct d_type *type, uint64_t bits);
/* Integers compare as unsigned, and all else as bytes. */
int d_value_compare(const struct d_value *left, const struct d_value *right);

/* Appends module`symbol+0xoffset, or as much of that as a value of this kind shows. */
void d_append_address(GString *text, const struct d_origin *origin, uint64_t address,
                      enum d_type_kind kind);
