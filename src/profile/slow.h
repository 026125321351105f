/*
 * The slowest single calls of a profile, each with the tree of where its time went. That tree is
 * from polls, so a call that no two polls fell in has none.
 */
#pragma once

#include "profile/waits.h"

/* A callee or a wait with less than a twentieth of a call does not explain it. */
enum {
    SLOW_SMALLEST_SHARE = 20
};

struct slow_frame {
    uint32_t function;
    uint32_t depth;  /* 0 for the call itself */
    int64_t wall_ns; /* inclusive */
};

struct slow_entry {
    const struct profile_slow_call *call;
    uint32_t function, thread;
    GArray
        *frames; /* struct slow_frame, depth first with the longest sibling first; may be empty */
    guint path_length; /* each of the first so many frames has most of the call's time */
    /* The deepest function of the program's own on that path, or else the path's last; or none. */
    uint32_t cause;
    int64_t gc_ns; /* in garbage collection on its own thread, or unknown */
    GArray *waits; /* struct waits_row without a function, longest first; may be empty */
    /* Its function ran once in each process, and it lasted for nearly all of its thread: `main`. */
    bool spans_thread;
    /* A call of another function covers the same moments and stands for both. That is the outermost
     * of the program's own functions, if there is one. */
    bool is_echo;
};

#define slow_entry_at(entries, i) (&g_array_index(entries, struct slow_entry, i))
#define slow_frame_at(entry, i)   (&g_array_index((entry)->frames, struct slow_frame, i))

/* An array of struct slow_entry, slowest first. */
GArray *slow_entries_new(const struct profile *profile);
/* The functions from the outermost down to the call's own, as an array of uint32_t. */
GArray *slow_stack_of(const struct profile *profile, const struct slow_entry *entry);
/* How many of a call's first waits are long enough to show. */
guint slow_main_waits(const struct slow_entry *entry);
