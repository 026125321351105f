/*
 * Whether a thread is on a processor at this very moment, cheaply enough to ask thousands of times
 * a second. /proc calls a thread "running" even while it waits for a processor. But it counts the
 * thread's arrivals on one, in schedstat, and its departures, in status: they differ while it runs.
 *
 * Linux counts no arrival for a thread that was preempted while it got ready to sleep, as happens
 * in wait4. Such arrivals show in the CPU time, and later as departures that have no match.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum scheduling_state {
    THREAD_GONE,
    THREAD_BLOCKED, /* asleep or stopped */
    THREAD_READY,   /* waiting for a processor */
    THREAD_ON_CPU
};

struct scheduling {
    pid_t pid, tid;
    int schedstat, status, sched;
    enum scheduling_state state;
    bool has_run;    /* between the last two polls */
    uint64_t cpu_ns; /* While the thread runs, this moves only at the scheduler's ticks. */
    uint64_t arrivals, departures, uncounted_arrivals;
};

/* Takes up to three descriptors. Returns false if the thread has gone. */
bool scheduling_open(struct scheduling *scheduling, pid_t pid, pid_t tid);
void scheduling_close(struct scheduling *scheduling);
/* A blocked thread that has woken is still THREAD_BLOCKED until it has had a processor. */
enum scheduling_state scheduling_poll(struct scheduling *scheduling);
/* For a thread that the last poll found blocked. It changes nothing. */
bool scheduling_has_run_since_poll(const struct scheduling *scheduling);
/*
 * When the thread last came to a processor or left one, on that processor's own clock; 0 if the
 * kernel does not tell. A thread that displaces another gets the same time as that one.
 */
uint64_t scheduling_switch_time(struct scheduling *scheduling);
/* The processor that the thread last ran on, or -1. */
int scheduling_processor(const struct scheduling *scheduling);
