/*
 * Samples by stopping a running thread for a moment with ptrace, for when perf_event_open is
 * forbidden. The program cannot tell: see process/stop.h. calltime is a thread's tracer only during
 * a stop, so signals, debuggers and execs meet no tracer at any other time.
 *
 * The functions here may be called from any thread.
 */
#pragma once

#include "sample/source.h"

/*
 * Any of these may be NULL. They run on the source's own thread. The first two get the `thread`
 * that was given to stops_add_thread. They must not call the functions below, or wait for a lock
 * that is held by a thread that calls them.
 */
struct stops_callbacks {
    /* False if the thread is known to be in a system call. It is then not stopped, and if it is
     * using a processor it gives a sample in the kernel with no address. */
    bool (*worth_sampling)(void *thread);
    /* Completes a sample, as with `node`, while its thread is still stopped. The stack is
     * copied afterwards, so this may lower `stack_bytes`. */
    void (*annotate)(void *thread, struct sample *sample);

    /* These two are under neither restriction, and get `self`. They let the caller find a thread
     * that is only microseconds old, and look at its process before that has ended. With them, the
     * time in an exec gives samples too, at the first instruction of the new program. */
    void (*before_round)(void *self);
    void (*after_round)(void *self);
    void *self;
};

/* It starts with no threads, and follows no new ones by itself. */
struct sample_source *stops_open(const struct sample_options *options,
                                 const struct stops_callbacks *callbacks);
/* Ids are those of calltime's own namespace. Each thread takes up to three descriptors. */
void stops_add_thread(struct sample_source *source, pid_t pid, pid_t tid, void *thread);
/* No callback gets the thread after this has returned. */
void stops_remove_thread(struct sample_source *source, pid_t tid);

/*
 * Until the matching release, the thread is not sampled and does not have calltime as its tracer,
 * so that another tracer can seize it. Holds nest, and a `tid` of 0 means all threads. This waits
 * for a stop that is under way, but gives up after a second: the thread may be asleep in the
 * kernel.
 */
void stops_hold(struct sample_source *source, pid_t tid);
void stops_release(struct sample_source *source, pid_t tid);
