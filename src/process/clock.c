#include "process/clock.h"

#include <glib.h>
#include <time.h>

#include "arch/host.h"

enum {
    CLOCK_MEASURING_US = 1000,
    CLOCK_TRIES = 16
};

struct moment {
    uint64_t ticks, ns;
};

static uint64_t monotonic_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* Of several tries, the one that was least disturbed. */
static struct moment read_both_clocks(void)
{
    struct moment best = {0};
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < CLOCK_TRIES; i++) {
        uint64_t before = host_ticks();
        uint64_t ns = monotonic_ns();
        uint64_t took = host_ticks() - before;
        if (took < least)
            best = (struct moment){before + took / 2, ns};
        least = MIN(least, took);
    }
    return best;
}

/* The cycle counter is even and the same on all processors wherever the kernel relies on it.
 */
struct clock_scale clock_measure(void)
{
    g_autofree char *source = NULL;
    g_file_get_contents("/sys/devices/system/clocksource/clocksource0/current_clocksource", &source,
                        NULL, NULL);
    if (!source || !g_str_equal(g_strchomp(source), host.clock_source))
        return (struct clock_scale){0};

    struct moment first = read_both_clocks();
    g_usleep(CLOCK_MEASURING_US);
    struct moment second = read_both_clocks();
    if (second.ticks - first.ticks <= (second.ns - first.ns) / 2)
        return (struct clock_scale){0};
    struct clock_scale scale = {(uint64_t)(((unsigned __int128)(second.ns - first.ns) << 63) /
                                           (second.ticks - first.ticks)),
                                0};
    scale.offset_ns = second.ns - clock_scale_ns(&scale, second.ticks);
    return scale;
}

uint64_t clock_now(const struct clock_scale *scale)
{
    return scale->multiplier ? clock_scale_ns(scale, host_ticks()) : monotonic_ns();
}
