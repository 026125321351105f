#include "record/settings.h"

#include <asm/hwcap2.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/utsname.h>
#include <unistd.h>
#include <x86intrin.h>

#include "segment/adapter.h"
#include "segment/filter.h"

enum {
    DEFAULT_CONTEXT_LIMIT = 500000,
    CLOCK_MEASURING_US = 1000,
    CLOCK_TRIES = 16
};

/* Offsets in the segment have 32 bits. */
#define DEFAULT_MEMORY_LIMIT (1ULL << 30)
#define MAX_MEMORY_LIMIT     (4095ULL << 20)

struct moment {
    uint64_t ticks, ns;
};

/* Of several tries, the one that was least disturbed. */
static struct moment read_both_clocks(void)
{
    struct moment best = {0};
    uint64_t least = UINT64_MAX;
    for (int i = 0; i < CLOCK_TRIES; i++) {
        struct timespec time;
        uint64_t before = __rdtsc();
        clock_gettime(CLOCK_MONOTONIC, &time);
        uint64_t took = __rdtsc() - before;
        if (took < least)
            best = (struct moment){before + took / 2,
                                   (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec};
        least = MIN(least, took);
    }
    return best;
}

/* The time-stamp counter is even and the same on all processors wherever the kernel relies on it.
 */
static struct clock_scale measure_clock(void)
{
    g_autofree char *source = NULL;
    g_file_get_contents("/sys/devices/system/clocksource/clocksource0/current_clocksource", &source,
                        NULL, NULL);
    if (g_strcmp0(source, "tsc\n") != 0)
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

/* See agent/ticks.c. CONFIG_POSIX_CPU_TIMERS_TASK_WORK is on for x86 from 5.10. */
static bool ticks_are_harmless(void)
{
    struct utsname system;
    int major = 0, minor = 0;
    return uname(&system) == 0 && sscanf(system.release, "%d.%d", &major, &minor) == 2 &&
           (major > 5 || (major == 5 && minor >= 10));
}

static bool pack_patterns(char *list, char **patterns, const char *option, GError **error)
{
    size_t used = 0;
    for (size_t i = 0; patterns && patterns[i]; i++) {
        size_t size = strlen(patterns[i]) + 1;
        if (size == 1) {
            g_set_error(error, RECORD_ERROR, RECORD_FAILED, "%s has an empty pattern", option);
            return false;
        }
        if (i == FILTER_MAX_PATTERNS || used + size >= PATTERN_BYTES) {
            g_set_error(error, RECORD_ERROR, RECORD_FAILED,
                        "%s takes at most %d patterns, of %d bytes in all", option,
                        FILTER_MAX_PATTERNS, PATTERN_BYTES - 1);
            return false;
        }
        memcpy(list + used, patterns[i], size);
        used += size;
    }
    return true;
}

bool settings_init(struct settings *settings, const struct record_options *options, GError **error)
{
    enum observer_id observer = options->client ? options->client->observer : OBSERVER_NONE;
    *settings = (struct settings){
        .blocks_end = MIN(options->memory_limit ? options->memory_limit : DEFAULT_MEMORY_LIMIT,
                          MAX_MEMORY_LIMIT),
        .context_limit = options->context_limit ? options->context_limit : DEFAULT_CONTEXT_LIMIT,
        .clock = measure_clock(),
        .recorder_pid = getpid(),
        .observer = observer,
        .adapter_options = options->adapter_options | (options->command ? 0 : ADAPTER_ATTACHED) |
                           (options->native ? ADAPTER_NATIVE : 0) |
                           (observer == OBSERVER_SCRIPT ? ADAPTER_SCRIPT : 0),
        .time_all = options->time_all || observer,
        .untimed = options->client && options->client->untimed,
        .has_wrgsbase = getauxval(AT_HWCAP2) & HWCAP2_FSGSBASE,
        .ticks = ticks_are_harmless(),
    };
    return pack_patterns(settings->only, options->only, "--only", error) &&
           pack_patterns(settings->skip, options->skip, "--skip", error);
}
