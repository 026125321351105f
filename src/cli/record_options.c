#include "cli/record_options.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/arguments.h"
#include "segment/adapter.h"
#include "views/units.h"

struct record_options record_options;

static gboolean native, allocations, no_c_methods, operators, children, wait_for_all;

bool record_options_parse_seconds(const char *option, const char *text, double *seconds,
                                  GError **error)
{
    static const struct {
        const char *suffix;
        double seconds;
    } units[] = {{"", 1},  {"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3},
                 {"s", 1}, {"m", 60},    {"h", 3600}};
    char *end;
    double value = g_ascii_strtod(text, &end);
    for (size_t i = 0; end != text && isfinite(value) && value > 0 && i < G_N_ELEMENTS(units);
         i++) {
        *seconds = value * units[i].seconds;
        if (!strcmp(g_strchug(end), units[i].suffix))
            return true;
    }
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                "%s takes a positive time, such as 10, 2.5s or 100ms, not '%s'", option, text);
    return false;
}

static gboolean parse_duration(const char *option, const char *text, G_GNUC_UNUSED void *data,
                               GError **error)
{
    return record_options_parse_seconds(option, text, &record_options.duration_seconds, error);
}

static gboolean parse_pid(const char *option, const char *text, G_GNUC_UNUSED void *data,
                          GError **error)
{
    pid_t pid = (pid_t)arguments_parse_number(option, text, INT32_MAX, "one process id", error);
    if (record_options.pid && !record_options.more_pids)
        record_options.more_pids = g_array_new(FALSE, FALSE, sizeof pid);
    if (record_options.pid)
        g_array_append_val(record_options.more_pids, pid);
    else
        record_options.pid = pid;
    return pid > 0;
}

const GOptionEntry record_target_entries[] = {
    {"pid", 'p', 0, G_OPTION_ARG_CALLBACK, parse_pid,
     "Attach to a running process; repeatable. Ctrl-C detaches", "PID"},
    {"children", 0, 0, G_OPTION_ARG_NONE, &children,
     "With -p: also attach to the descendants that are already running", NULL},
    {"wait", 0, 0, G_OPTION_ARG_NONE, &wait_for_all,
     "Go on until the last descendant has ended, as for a daemon", NULL},
    {"duration", 0, 0, G_OPTION_ARG_CALLBACK, parse_duration, "Stop measuring after this long",
     "SECONDS"},
    {"only", 0, 0, G_OPTION_ARG_STRING_ARRAY, &record_options.only,
     "Measure only the functions or modules that match; repeatable", "GLOB"},
    {"skip", 0, 0, G_OPTION_ARG_STRING_ARRAY, &record_options.skip,
     "Leave out the functions or modules that match; repeatable", "GLOB"},
    {"native", 0, 0, G_OPTION_ARG_NONE, &native,
     "Also measure Ruby and Python extensions and JNI libraries", NULL},
    {"allocations", 0, 0, G_OPTION_ARG_NONE, &allocations,
     "Ruby, Java and Python: measure object creation, by class", NULL},
    {"no-c-methods", 0, 0, G_OPTION_ARG_NONE, &no_c_methods,
     "Ruby, Java and Python: leave out methods written in C, which is faster", NULL},
    {"operators", 0, 0, G_OPTION_ARG_NONE, &operators,
     "Ruby: also count +, <, [] and the like, which is much slower", NULL},
    {0},
};

bool record_options_finish(int argc, char **argv, GError **error)
{
    record_options.command = argc ? argv : NULL;
    record_options.native = native;
    record_options.children = children;
    record_options.wait = wait_for_all;
    record_options.adapter_options = (allocations ? ADAPTER_ALLOCATIONS : 0) |
                                     (no_c_methods ? ADAPTER_NO_C_METHODS : 0) |
                                     (operators ? ADAPTER_OPERATORS : 0);
    if (!argc != !record_options.pid)
        return true;
    g_set_error_literal(error, RECORD_ERROR, RECORD_FAILED,
                        argc ? "give either a command or -p PID, not both"
                             : "no command to run: give one after --, or -p PID");
    return false;
}

static char *name_targets(const struct recording *recording)
{
    unsigned count = recording_attached_count(recording);
    return count > 1 ? g_strdup_printf("%u processes", count)
                     : g_strdup_printf("process %d", record_options.pid);
}

struct recording *record_options_start(GError **error)
{
    int64_t pause, unused;
    struct recording *recording = recording_start(&record_options, error);
    if (recording && record_options.pid) {
        recording_pauses(recording, &pause, &unused);
        g_autofree char *targets = name_targets(recording);
        fprintf(stderr, "calltime: attached to %s (paused for %s); Ctrl-C detaches\n", targets,
                units_time(pause).text);
        if (recording_left_out(recording))
            fprintf(stderr, "calltime: %s\n", recording_left_out(recording));
    }
    return recording;
}

int record_options_wait(struct recording *recording)
{
    int status = recording_wait(recording);
    int64_t unused, pause;
    if (!record_options.pid)
        return recording_exit_status(status);
    recording_pauses(recording, &unused, &pause);
    g_autofree char *targets = name_targets(recording);
    if (pause)
        fprintf(stderr, "calltime: detached from %s (paused for %s)\n", targets,
                units_time(pause).text);
    return 0;
}

int record_options_status(const GError *error)
{
    return error->domain == RECORD_ERROR ? error->code : RECORD_FAILED;
}
