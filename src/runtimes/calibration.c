#include "runtimes/calibration.h"

#include <time.h>

/* The fastest round counts: it has warm caches, and was not interrupted. */
enum {
    ROUNDS = 8
};

static uint64_t now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

struct calibration calibration_time(void (*run)(enum calibration_loop), unsigned count)
{
    struct calibration best = {0};
    for (unsigned round = 0; round < ROUNDS; round++) {
        for (unsigned loop = 0; loop < count; loop++) {
            uint64_t start = now_ns();
            run(loop);
            uint64_t elapsed = now_ns() - start;
            if (round == 0 || elapsed < best.ns[loop])
                best.ns[loop] = elapsed;
        }
    }
    return best;
}

uint32_t calibration_cost_ps(const struct calibration *plain, const struct calibration *hooked,
                             enum calibration_loop loop)
{
    int64_t added_ns = (int64_t)((hooked->ns[loop] - hooked->ns[LOOP_EMPTY]) -
                                 (plain->ns[loop] - plain->ns[LOOP_EMPTY]));
    return added_ns > 0 ? added_ns * 1000 / CALIBRATION_TURNS / CALIBRATION_CALLS : 0;
}
