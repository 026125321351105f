#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/listing_options.h"
#include "cli/output_path.h"
#include "cli/record_options.h"
#include "profile/store.h"
#include "record/procfs.h"
#include "views/summary.h"
#include "views/terminal.h"

static char *output;
static gboolean time_all, instructions, quiet;

static gboolean parse_time(const char *option, const char *text, G_GNUC_UNUSED void *data,
                           GError **error)
{
    double *seconds = strcmp(option, "--delay") ? &record_options.interval_seconds
                                                : &record_options.delay_seconds;
    return record_options_parse_seconds(option, text, seconds, error);
}

static gboolean parse_memory_limit(const char *option, const char *text, G_GNUC_UNUSED void *data,
                                   GError **error)
{
    guint64 mebibytes = 0;
    if (!g_ascii_string_to_unsigned(text, 10, 1, 4095, &mebibytes, NULL))
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                    "%s takes 1 to 4095 MiB, not '%s'", option, text);
    record_options.memory_limit = mebibytes << 20;
    return mebibytes > 0;
}

static gboolean parse_context_limit(const char *option, const char *text, G_GNUC_UNUSED void *data,
                                    GError **error)
{
    if (g_ascii_string_to_unsigned(text, 10, 1, 20000000, &record_options.context_limit, NULL))
        return TRUE;
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s takes 1 to 20000000, not '%s'",
                option, text);
    return FALSE;
}

static const GOptionEntry entries[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Save here, not as " SUMMARY_DEFAULT_PATH "; %p is the process id and %h the host", "FILE"},
    {"time-all", 0, 0, G_OPTION_ARG_NONE, &time_all,
     "Read the clock on every call of every function", NULL},
    {"instructions", 0, 0, G_OPTION_ARG_NONE, &instructions,
     "Also count every instruction and branch", NULL},
    {"delay", 0, 0, G_OPTION_ARG_CALLBACK, parse_time, "Leave out this much warm-up", "SECONDS"},
    {"interval", 0, 0, G_OPTION_ARG_CALLBACK, parse_time,
     "Save the profile so far this often, under the output's name; %n there numbers the snapshots",
     "SECONDS"},
    {"quiet", 'q', 0, G_OPTION_ARG_NONE, &quiet, "Print no summary", NULL},
    {0},
};

static const GOptionEntry limit_entries[] = {
    {"memory-limit", 0, 0, G_OPTION_ARG_CALLBACK, parse_memory_limit,
     "Shared memory for each program, at most (default 1024)", "MIB"},
    {"context-limit", 0, 0, G_OPTION_ARG_CALLBACK, parse_context_limit,
     "Calling contexts kept apart in each program (default 500000)", "COUNT"},
    {0},
};

struct saving {
    pid_t pid;
    unsigned saved;
};

static char *next_path(const struct saving *saving)
{
    g_auto(GStrv) literal_percents = g_strsplit(output ? output : SUMMARY_DEFAULT_PATH, "%%", 0);
    g_autofree char *number = g_strdup_printf("%u", saving->saved + 1);
    for (char **part = literal_percents; *part; part++) {
        GString *text = g_string_new(*part);
        g_string_replace(text, "%n", number, 0);
        g_free(*part);
        *part = g_string_free(text, FALSE);
    }
    g_autofree char *pattern = g_strjoinv("%%", literal_percents);
    return output_path_expand(pattern, saving->pid);
}

static void save_snapshot(void *self, struct profile *profile)
{
    struct saving *saving = self;
    struct terminal terminal = terminal_of(stderr);
    g_autofree char *path = next_path(saving);
    g_autoptr(GError) error = NULL;
    listings_capture(profile, &listing_options);
    if (profile_save(profile, path, &error))
        saving->saved++;
    else
        terminal_printf(&terminal, TERMINAL_PLAIN, "calltime: %s\n", error->message);
}

/* calltime's own arguments, without the command that follows them. */
static char *options_as_typed(int operands)
{
    size_t size = 0;
    g_autofree char *line = procfs_read(getpid(), "cmdline", &size);
    g_autoptr(GPtrArray) words = g_ptr_array_new();
    for (size_t at = 0; at < size; at += strlen(line + at) + 1)
        g_ptr_array_add(words, line + at);
    guint first = words->len > 1 && !strcmp(words->pdata[1], "record") ? 2 : 1;
    guint end = MAX(words->len, first + (guint)operands) - (guint)operands;
    end -= end > first && !strcmp(words->pdata[end - 1], "--");
    g_ptr_array_set_size(words, (int)end + 1);
    words->pdata[end] = NULL;
    return procfs_quote((char **)words->pdata + first);
}

static int run(int argc, char **argv, GError **error)
{
    struct saving saving = {record_options.pid ? record_options.pid : getpid(), 0};
    g_autofree char *as_typed = options_as_typed(argc);
    g_autofree char *probe = next_path(&saving);
    record_options.as_typed = as_typed;
    record_options.time_all = time_all;
    record_options.instructions = instructions;
    record_options.snapshot = save_snapshot;
    record_options.snapshot_self = &saving;

    g_autoptr(recording_t) recording = NULL;
    if (!record_options_finish(argc, argv, error) || !profile_check_writable(probe, error) ||
        !(recording = record_options_start(error)))
        return record_options_status(*error);
    saving.pid = recording_pid(recording);
    int status = record_options_wait(recording);
    if (!recording_check_patterns(recording, error))
        return RECORD_FAILED;

    g_autoptr(profile_t) profile = recording_profile(recording);
    g_autofree char *path = next_path(&saving);
    listings_capture(profile, &listing_options);
    bool saved = profile_save(profile, path, error);
    if (!quiet || !saved)
        view_summary(profile, saved ? path : NULL, stderr);
    return saved ? status : RECORD_FAILED;
}

const struct command command_record = {
    .name = "record",
    .rank = 10,
    .summary = "Run a program, or attach to one, and save its profile",
    .usage = "[OPTIONS] -- COMMAND [ARG...]\n[OPTIONS] -p PID",
    .description =
        "Counts and times every call in an unmodified native, Ruby, Java or Python program and in "
        "the programs that it starts, saves a profile, and prints a summary on standard error. The "
        "word record may be left out.\n\n"
        "Standard input, standard output and the exit status are the program's; after signal N the "
        "status is 128 + N. calltime's own failures give 125, a command that cannot be run 126, "
        "and "
        "one that is not found 127.",
    .examples =
        (const char *const[]){"calltime -- ./server --port 8080", "calltime -- python3 app.py",
                              "calltime record --only 'sqlite3*' --time-all -- sqlite3 test.db",
                              "calltime record -p 4242 --duration 10 -o live.db", NULL},
    .options =
        (const GOptionEntry *const[]){entries, record_target_entries, listing_capture_entries,
                                      listing_search_entries, limit_entries, NULL},
    .runs_program = TRUE,
    .run = run,
};
