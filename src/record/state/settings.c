#include "record/state/settings.h"

#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "arch/host.h"
#include "process/clock.h"
#include "segment/adapter.h"
#include "segment/filter.h"

enum {
    DEFAULT_CONTEXT_LIMIT = 500000
};

/* Offsets in the segment have 32 bits. */
#define DEFAULT_MEMORY_LIMIT (1ULL << 30)
#define MAX_MEMORY_LIMIT     (4095ULL << 20)

/* See agent/tasks/ticks.c. No processor has CONFIG_POSIX_CPU_TIMERS_TASK_WORK before 5.10. */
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
    const struct record_client *client = options->client ?: &(struct record_client){0};
    *settings = (struct settings){
        .blocks_end = MIN(options->memory_limit ? options->memory_limit : DEFAULT_MEMORY_LIMIT,
                          MAX_MEMORY_LIMIT),
        .context_limit = options->context_limit ? options->context_limit : DEFAULT_CONTEXT_LIMIT,
        .clock = clock_measure(),
        .recorder_pid = getpid(),
        .adapter_options = options->adapter_options | (options->command ? 0 : ADAPTER_ATTACHED) |
                           (options->native ? ADAPTER_NATIVE : 0) | client->adapter_options,
        .time_all = options->time_all || client->observer,
        .reads_clock_first = options->time_all && !client->observer,
        .min_call_ns = client->min_call_ns,
        .untimed = client->untimed,
        .observes_syscalls = client->wants_syscalls,
        .sets_thread_directly = host_can_set_thread_record(),
        .ticks = client->wants_ticks && ticks_are_harmless(),
    };
    g_strlcpy(settings->observer, client->observer ?: "", sizeof settings->observer);
    return pack_patterns(settings->only, options->only, "--only", error) &&
           pack_patterns(settings->skip, options->skip, "--skip", error) &&
           pack_patterns(settings->watch, options->watch, "--watch", error);
}
