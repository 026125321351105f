/* Reads what GCC and Clang write with -fsave-optimization-record. */
#pragma once

#include "profile/listings.h"

#define REMARKS_ERROR g_quark_from_static_string("calltime-remarks")

enum remarks_error {
    REMARKS_UNREADABLE,
    REMARKS_TOO_LARGE,
};

enum remarks_format {
    REMARKS_NONE,
    REMARKS_GCC,   /* NAME.opt-record.json.gz */
    REMARKS_CLANG, /* NAME.opt.yaml, which rustc writes too */
};

struct remark {
    const char *file; /* as the compiler named it */
    uint32_t line;
    enum listings_remark_kind kind;
    const char *pass;
    const char *symbol; /* or NULL */
    const char *text;
};

typedef struct remarks {
    GArray *items; /* struct remark, in the compiler's order, each at a line */
    GStringChunk *strings;
} remarks_t;

/* Judges by the name alone. */
enum remarks_format remarks_format_of(const char *path);

/* Refuses a file of more than `*budget` bytes once inflated, and takes its size from the budget. */
struct remarks *remarks_read(const char *path, size_t *budget, GError **error);
void remarks_free(struct remarks *remarks);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(remarks_t, remarks_free)

/* For the readers of the two formats. The strings are copied. */
void remarks_add(struct remarks *remarks, struct remark remark);
bool remarks_parse_gcc(struct remarks *remarks, GString *text, GError **error);
bool remarks_parse_clang(struct remarks *remarks, GString *text, GError **error);
