/* The formats of printf(), printa(), system() and freopen(), taken apart. */
#pragma once

#include "d/compiler/types.h"

enum {
    FORMAT_NONE = -1,
    FORMAT_FROM_ARGUMENT = -2,
    FORMAT_WIDTH_LIMIT = 65536
};

struct d_conversion {
    const char *text; /* what comes before it */
    char letter;      /* NUL for the text at the end */
    bool left, zeros, alternate, plus, space, aggregation;
    int width, precision;
    unsigned size; /* what `h` or `hh` narrows it to, or 0 */
};

/* The array ends with a conversion that has no letter. */
const struct d_conversion *d_format_parse(d_arena *arena, const char *format, GError **error);

/* NULL if the conversion takes this type. Otherwise, what it does take. */
const char *d_format_mismatch(char letter, const struct d_type *type);
