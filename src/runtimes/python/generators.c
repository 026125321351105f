#include "runtimes/python/generators.h"

#include <stdlib.h>

#include "runtimes/python/needs.h"
#include "runtimes/session.h"
#include "runtimes/shared_table.h"

enum {
    ALWAYS_TIMED_STEPS = 32,
    MEAN_STEPS = 8,
    /* Of a stretch with its suspension. A turn of an event loop takes longer. */
    QUICK_STEP_NS = 3000,
    /* A run of untimed steps is no longer than this, nor than a quarter of the steps so far. */
    MAX_SKIPPED_STEPS = 256
};

struct generator {
    struct call_progress progress; /* as of its last timed stretch */
    uint64_t steps;                /* that the progress covers */
    uint32_t skipped, skips_left;
    uint64_t long_ns, long_exclusive_ns; /* of the skipped steps that turned out to be long */
    uint64_t step_ns;                    /* the mean of the latest quick stretches */
};

static struct shared_table generators;

void python_generators_prepare(void)
{
    shared_table_clear(&generators, free);
}

static struct key frame_key(const void *frame)
{
    return (struct key){.first = (uintptr_t)frame};
}

static inline __attribute__((always_inline)) struct generator *find(const void *frame)
{
    union key_value value;
    return shared_table_get(&generators, frame_key(frame), &value) ? value.pointer : NULL;
}

static struct generator *add(const void *frame)
{
    struct generator *generator = calloc(1, sizeof *generator);
    if (generator &&
        shared_table_put(&generators, frame_key(frame), (union key_value){.pointer = generator}))
        return generator;
    free(generator);
    return NULL;
}

static void forget(struct generator *generator, const void *frame)
{
    shared_table_remove(&generators, frame_key(frame));
    free(generator);
}

static __attribute__((noinline)) void keep(const void *frame, struct call_progress progress)
{
    struct generator *generator = find(frame) ?: add(frame);
    if (!generator)
        return;
    uint64_t step_ns = progress.inclusive_ns - generator->progress.inclusive_ns;
    if (step_ns < QUICK_STEP_NS)
        generator->step_ns =
            (generator->step_ns * (MEAN_STEPS - 1) + step_ns + MEAN_STEPS / 2) / MEAN_STEPS;
    generator->progress = progress;
    uint64_t steps = ++generator->steps;
    if (progress.may_skip && !python_needs.greenlets && steps >= ALWAYS_TIMED_STEPS &&
        progress.inclusive_ns + progress.suspended_ns < steps * QUICK_STEP_NS)
        generator->skips_left = steps / 4 < MAX_SKIPPED_STEPS ? steps / 4 : MAX_SKIPPED_STEPS;
}

static __attribute__((noinline)) void add_long_step(const void *frame, struct call_progress step)
{
    struct generator *generator = find(frame);
    if (generator && generator->skipped) {
        generator->long_ns += step.inclusive_ns;
        generator->long_exclusive_ns += step.exclusive_ns;
    }
}

void python_generators_suspend(uint32_t function, const void *frame)
{
    struct call_progress progress;
    agent.suspend(function, &progress);
    if (progress.suspended_at_ns)
        keep(frame, progress);
    else if (progress.inclusive_ns)
        add_long_step(frame, progress);
}

static __attribute__((noinline)) void resume_timed(uint32_t function, struct generator *generator)
{
    struct call_progress *progress = &generator->progress;
    uint64_t step_ns = generator->step_ns * generator->skipped;
    double exclusive_part = (double)progress->exclusive_ns / (double)(progress->inclusive_ns + 1);
    progress->inclusive_ns += step_ns + generator->long_ns;
    progress->exclusive_ns +=
        (uint64_t)((double)step_ns * exclusive_part) + generator->long_exclusive_ns;
    progress->suspended_at_ns += progress->suspended_at_ns ? step_ns + generator->long_ns : 0;
    generator->steps += generator->skipped;
    generator->skipped = generator->long_ns = generator->long_exclusive_ns = 0;
    agent.resume(function, progress);
    progress->suspended_at_ns = 0; /* the suspension is over, whatever becomes of this stretch */
}

void python_generators_resume(uint32_t function, const void *frame)
{
    /* The call is not timed, or began before an attach, or never began and is being closed. */
    static const struct call_progress unknown = {.partial = true};
    static const struct call_progress skipping = {.partial = true, .skips = true};

    struct generator *generator = find(frame);
    if (!generator) {
        agent.resume(function, &unknown);
    } else if (generator->skips_left) {
        generator->skips_left--;
        generator->skipped++;
        agent.resume(function, &skipping);
    } else {
        resume_timed(function, generator);
    }
}

void python_generators_finish(uint32_t function, const void *frame)
{
    struct generator *generator = find(frame);
    /* Only a timed stretch can end a call with its latency. */
    if (generator && generator->skipped) {
        python_generators_suspend(function, frame);
        resume_timed(function, generator);
    }
    agent.leave(function);
    if (generator)
        forget(generator, frame);
}

void python_generators_start(uint32_t function, const void *frame)
{
    struct generator *dropped = find(frame);
    if (dropped)
        forget(dropped, frame);
    agent.enter(function);
}
