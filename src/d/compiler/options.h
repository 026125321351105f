/* What -x, `#pragma D option` and setopt() can set. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define D_ERROR g_quark_from_static_string("calltime-d")

enum d_encoding {
    ENCODING_UNSET,
    ENCODING_ASCII,
    ENCODING_UTF8
};

struct d_options {
    int64_t quiet, flowindent, rawbytes, noerror;
    int64_t agghist, aggpack, aggzoom, encoding;
    int64_t destructive, zdefs, defaultargs, argref, errtags, empty, interpret;
    int64_t aggsortkey, aggsortkeypos, aggsortrev, aggsortpos;
    int64_t strsize, bufsize, aggsize, dynvarsize, scratchsize, specsize, nspec;
    int64_t ustackframes, jstackframes, stackindent;
};

struct d_options d_options_default(void);
/* `value` is NULL if there is none. While a script runs, only what shapes the output can be set. */
bool d_options_set(struct d_options *options, const char *name, const char *value, bool running,
                   GError **error);
/* The same for NAME or NAME=VALUE, before the script runs. */
bool d_options_assign(struct d_options *options, const char *assignment, GError **error);

/* Reads a rate or an interval, such as 97, 97hz or 10ms. Returns nanoseconds, or 0 if it is bad. */
uint64_t d_parse_period(const char *text);
