#include "runtimes/calibration.h"

#include <stdlib.h>
#include <time.h>

#include "runtimes/session.h"

/* The median round counts: the first ones have cold caches, and some are interrupted. */
enum {
    ROUNDS = 15
};

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

struct calibration calibration_time(void (*run)(enum calibration_loop), unsigned count)
{
    uint64_t rounds[LOOP_COUNT][ROUNDS];
    uint32_t pace = agent.pace();
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned i = 0; i < count; i++) {
            /* The order changes, or a periodic interrupt could hit one loop in most rounds. */
            unsigned loop = (round + i) % count;
            uint64_t start = now_ns();
            run(loop);
            uint64_t elapsed = now_ns() - start, pace_before = pace;
            pace = agent.pace();
            rounds[loop][round] = elapsed * 2 * PACE_ONE / (pace_before + pace);
        }
    }
    struct calibration found = {0};
    for (unsigned loop = 0; loop < count; loop++) {
        qsort(rounds[loop], ROUNDS, sizeof **rounds, compare);
        found.ns[loop] = rounds[loop][ROUNDS / 2];
    }
    return found;
}

uint32_t calibration_cost_ps(const struct calibration *plain, const struct calibration *hooked,
                             enum calibration_loop loop)
{
    int64_t added_ns = (int64_t)((hooked->ns[loop] - hooked->ns[LOOP_EMPTY]) -
                                 (plain->ns[loop] - plain->ns[LOOP_EMPTY]));
    return added_ns > 0 ? added_ns * 1000 / CALIBRATION_TURNS / CALIBRATION_CALLS : 0;
}
