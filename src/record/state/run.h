/*
 * What every part of the recorder shares: the options, the program, the timeline and the notes. The
 * tables of tasks, modules, functions and results are objects of their own, given to those who need
 * them.
 *
 * Threads. The main thread polls: it notices threads and processes that have ended, and harvests
 * them into the results. Each exec state has a server thread that answers its agent, and a thread
 * that follows an exec becomes the new state's server. The sampler has a thread of its own, and
 * workers harvest large threads (collect/harvest.h).
 *
 * Locks, in the order in which they are taken:
 *
 * 1. The planner's lock lets one thread plan at a time. It is private to inject/planner.c, as
 *    another is to inject/stub_files.c.
 * 2. `run->lock` guards this struct and all the tables. A client's callbacks run under it.
 * 3. The sampler's lock guards the samples of the threads that it watches.
 *
 * Everything in state/ and collect/ is called with `run->lock` held, unless its header says
 * otherwise. In inject/, each header says whether a function needs the lock or takes it. Only
 * waiting for the workers releases a lock that the caller took. Slow work, such as planning or
 * waiting for an exec, is done without the lock; meanwhile the process is pinned, which keeps it
 * and its threads from being harvested.
 */
#pragma once

#include "process/clock.h"
#include "record/state/notes.h"
#include "record/state/options.h"
#include "record/state/program.h"

/* The moments are on the agents' clock. */
struct timeline {
    uint64_t started_ns, measured_from_ns, ended_ns;
    int64_t started_unix_ns;
    bool warming_up; /* --delay has not run out */
};

struct run {
    struct record_options options;
    struct settings settings; /* the pattern for each agent's */
    GMutex lock;
    struct program program;
    struct timeline timeline;
    struct notes *notes;
    bool ending; /* a signal, a client or --duration has asked for the end */
    bool closed; /* the servers are to stop */
};

static inline const struct record_client *run_client(const struct run *run)
{
    static const struct record_client none;
    return run->options.client ? run->options.client : &none;
}

static inline bool run_has_filters(const struct run *run)
{
    return run->options.only || run->options.skip;
}

static inline uint64_t run_now(const struct run *run)
{
    return clock_now(&run->settings.clock);
}

/* Whatever it returns, run_clear must follow. */
bool run_init(struct run *run, const struct record_options *options, GError **error);
void run_clear(struct run *run);
/* Sets a RECORD_FAILED error that ends with errno's text. Returns false. */
G_GNUC_PRINTF(2, 3) bool run_fail(GError **error, const char *format, ...);
