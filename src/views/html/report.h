/* What a report is made from. Its parts are written side by side, so they only read this. */
#pragma once

#include "profile/idle.h"
#include "views/columns.h"

#include <stdio.h>

/* Few enough to decode at once for one function's page, and enough to compress well. */
enum {
    HTML_FUNCTIONS_PER_BLOCK = 64
};

/* An older profile to compare with, which gives the report a page of changes. */
struct html_comparison {
    const struct profile *before;
    const bool *kept;      /* as in struct html_options, for the old profile's functions */
    const char *paths[2];  /* of the old profile and the new */
    char *const *patterns; /* those of --function, or NULL */
    enum column_id sort;
    int top; /* how many rows to show, or all if it is not positive */
};

/* The same profile with its inlined functions, which the report has behind a switch. */
struct html_inlining {
    const struct profile *profile;
    const bool *kept;
    bool first;              /* the report opens on it */
    uint32_t first_function; /* those from here on exist only as inlined code */
};

struct html_options {
    /*
     * For each function, whether --module or --mine keeps it. The report then opens narrowed to
     * those. With NULL it opens on all the code, and can be narrowed to the program's own.
     */
    const bool *kept;
    const char *modules; /* the globs of --module, for the switch's label, or NULL */
    const struct html_comparison *comparison; /* or NULL */
    const struct html_inlining *inlining;     /* or NULL */
};

typedef struct html_report {
    const struct profile *profile;
    const struct html_options *options;
    struct profile *narrow; /* NULL if narrowing would keep all that ran, or none of it */
    bool *kept;             /* for each function, whether the narrow profile keeps it */
    bool *listed;           /* for each function, whether the report has room for its listing */
    struct idle *idle;
} html_report_t;

struct html_report *html_report_new(const struct profile *profile,
                                    const struct html_options *options);
void html_report_free(struct html_report *report);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(html_report_t, html_report_free)

/* The page's functions and modules: the profile's, and any that narrowing added after them. */
static inline const struct profile *html_report_catalog(const struct html_report *report)
{
    return report->narrow ?: report->profile;
}
