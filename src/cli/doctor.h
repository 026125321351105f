/* What this machine allows calltime to do, found by trying it where that is harmless. */
#pragma once

#include <glib.h>

enum doctor_verdict {
    DOCTOR_OK,
    DOCTOR_LIMITED, /* calltime works, with less */
    DOCTOR_BLOCKED, /* it cannot record */
};

struct doctor_finding {
    const char *check;
    enum doctor_verdict verdict;
    char *detail;
    char *advice; /* how to get the rest, or NULL */
};

/* An array of findings, which owns their strings. */
GArray *doctor_examine(void);
