/* What a recording is asked to do, and how it reports failure. */
#pragma once

#include "profile/profile.h"
#include "record/client.h"

#define RECORD_ERROR g_quark_from_static_string("calltime-record")

/* The codes are calltime's exit statuses, as env(1) has them, or 128 plus a signal. */
enum record_error {
    RECORD_FAILED = 125,
    RECORD_CANNOT_EXECUTE = 126,
    RECORD_NOT_FOUND = 127,
};

struct record_options {
    char **command; /* or NULL, to attach to `pid` */
    pid_t pid;
    GArray *more_pids;    /* further processes to attach to, or NULL */
    bool children;        /* attach to their descendants too */
    bool wait;            /* go on until the last descendant has ended */
    const char *as_typed; /* the options, for the profile; or NULL */
    char **only, **skip;  /* globs; NULL for none */
    char **watch;         /* likewise */
    bool sample;          /* change no code, and count nothing */
    bool time_all;
    bool instructions;
    bool native;
    bool keeps_heap; /* freed memory stays with the process, so it pays to touch some early */
    unsigned adapter_options; /* a set of enum adapter_option */
    uint64_t memory_limit;    /* of shared memory for each program; 0 for the default */
    uint64_t context_limit;   /* 0 for the default */
    double delay_seconds, duration_seconds, interval_seconds; /* 0 for none */
    void (*snapshot)(void *self, struct profile *profile);    /* called at each interval */
    /* Told of native functions soon after their first call, and again after their first sample,
     * with a struct lines_range for each. Told once of a runtime's module, with no code. The
     * program may be kept waiting meanwhile. It may be NULL. */
    void (*functions_called)(void *self, const struct profile_module *module, GArray *code,
                             bool sampled);
    void *self;                         /* for both */
    const struct record_client *client; /* or NULL */
};
