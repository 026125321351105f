/* What the initializers of libraries cost. */
#pragma once

#include "profile/metrics.h"

struct startup_constructor {
    uint32_t function;
    int64_t calls;
    struct metrics_time time;
};

/* Times leave out the initializers of any library that this one loaded with dlopen. */
struct startup_library {
    uint32_t function; /* its `init` function, whose module is the library */
    int64_t calls;
    struct metrics_time time;
    GArray *constructors; /* struct startup_constructor, slowest first */
};

typedef struct startup {
    GArray *libraries;         /* struct startup_library, slowest first */
    struct metrics_time total; /* their sum */
    int64_t before_main_ns;    /* summed over the processes that know theirs, or unknown */
    int64_t process_count;     /* how many those are */
} startup_t;

/* `threads` says for each thread whether it counts. NULL means all. */
struct startup *startup_new(const struct profile *profile, const bool *threads);
void startup_free(struct startup *startup);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(startup_t, startup_free)
