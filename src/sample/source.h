/*
 * A source of samples of the instruction pointer. Each source buffers its samples until it is
 * drained, and knows nothing of modules or functions: the recorder places the addresses.
 *
 * An implementation puts a struct sample_source first in its own struct.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct sample {
    uint64_t address;
    pid_t pid;                /* 0 from a source that belongs to one thread */
    uint64_t current;         /* the thread's current node and hook depth; 0 if not known */
    uint64_t user_us, sys_us; /* the CPU time that the sample stands for */
};

typedef void sample_sink(void *self, const struct sample *sample);

struct sample_source {
    /* Hands over the samples that were taken since the last call. */
    void (*drain)(struct sample_source *source, sample_sink *sink, void *self);
    /* Called every few milliseconds, so that the source can lower its rate. It may be NULL. */
    void (*pace)(struct sample_source *source, uint64_t elapsed_ns);
    void (*close)(struct sample_source *source);
};
