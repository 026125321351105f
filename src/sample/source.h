/*
 * A source of samples of the instruction pointer. Each source buffers its samples until it is
 * drained, and knows nothing of modules or functions: the recorder places the addresses.
 *
 * Samples are taken in a thread's CPU time, and each carries its own weight. So the sum of the
 * weights estimates CPU time without bias, whatever the rate was and however many were lost.
 *
 * An implementation puts a struct sample_source first in its own struct.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "arch/frame_registers.h"

struct sample {
    uint64_t address; /* in user mode, even if the thread was in the kernel; 0 if not known */
    pid_t pid, tid;
    uint64_t time_ns; /* on CLOCK_MONOTONIC */
    uint64_t cpu_ns;  /* the CPU time that the sample stands for */
    bool in_kernel;
    uint64_t node; /* the address of the thread's innermost node; 0 if not known */

    /* Only if stacks were asked for. They are valid while the sink runs. */
    const struct frame_registers *registers;
    const uint8_t *stack; /* a copy, from the stack pointer up */
    size_t stack_bytes;
};

typedef void sample_sink(void *self, const struct sample *sample);

/* What a process did that changes the meaning of its later samples. */
struct sample_event {
    enum {
        SAMPLE_NEW_THREAD, /* the first of a process, if its id is the process's */
        SAMPLE_EXEC,
        SAMPLE_NEW_CODE
    } kind;
    pid_t pid, tid;
    pid_t creator;          /* the process that made a new thread */
    const char *name;       /* that an exec gave the thread */
    const struct vma *code; /* an executable mapping */
};

/* Rates are in samples for each second of a thread's CPU time. */
struct sample_options {
    unsigned rate;
    unsigned min_rate;  /* the lowest that set_rate will ask for; 0 if it will not be called */
    size_t stack_bytes; /* the most to copy of the stack; 0 for no stack and no registers */
    /* Only perf_event_open gives events. A drain passes them the sink's `self`, in order of time
     * with the samples, so even a process that has long ended can be understood. It may be NULL. */
    void (*on_event)(void *self, const struct sample_event *event);
    /* Only for stops: the worker moves among the processors, so as to keep off the program's and to
     * keep samples from gathering at system calls. That is too costly at high rates. */
    bool may_move;
};

/* What a source can see of the time that threads spend in the kernel. */
enum sample_coverage {
    SAMPLES_USER_ONLY,    /* that time is in no sample's weight */
    SAMPLES_SYSTEM_CALLS, /* system calls are in_kernel; page faults count as user time */
    SAMPLES_KERNEL        /* all of it is in_kernel */
};

struct sample_source {
    /* Hands over the samples that were taken since the last call, in no particular order. */
    void (*drain)(struct sample_source *source, sample_sink *sink, void *self);
    /* The source may choose a rate up to four times as high. It is cheap to call this every few
     * milliseconds. It is NULL if the rate is fixed. */
    void (*set_rate)(struct sample_source *source, unsigned rate);
    void (*close)(struct sample_source *source);
    enum sample_coverage coverage;
};

enum {
    SAMPLE_FIRST_RATE = 4000,
    SAMPLE_LAST_RATE = 250
};

/* A rate that keeps short runs precise and long ones cheap: it falls once a run is a second old. */
static inline unsigned sample_rate_after(uint64_t elapsed_ns)
{
    uint64_t rate = SAMPLE_FIRST_RATE * 1000000000ULL / (elapsed_ns + 1);
    return rate > SAMPLE_FIRST_RATE  ? SAMPLE_FIRST_RATE
           : rate < SAMPLE_LAST_RATE ? SAMPLE_LAST_RATE
                                     : (unsigned)rate;
}

/* A profile counts the samples of an instruction in periods of the first rate. */
static inline uint32_t sample_units(uint64_t cpu_ns)
{
    const uint64_t unit_ns = 1000000000 / SAMPLE_FIRST_RATE;
    return cpu_ns < unit_ns ? 1 : (uint32_t)((cpu_ns + unit_ns / 2) / unit_ns);
}
