#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/heap.h"
#include "cli/listing_options.h"
#include "cli/output_path.h"
#include "cli/profile_files.h"
#include "cli/record_options.h"
#include "cli/record_output.h"
#include "profile/command_line.h"
#include "profile/metrics.h"
#include "profile/store.h"
#include "segment/adapter.h"
#include "views/terminal.h"
#include "views/text/summary.h"

/* What the dynamic loader and a wrapper such as `env` may take before the program proper starts. */
#define MAX_PREAMBLE_CPU_NS 100000000

static char *output;
static gboolean sample, time_all, instructions, quiet;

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
    record_options.memory_limit = arguments_parse_number(option, text, 4095, "1 to 4095 MiB", error)
                                  << 20;
    return record_options.memory_limit > 0;
}

static gboolean parse_context_limit(const char *option, const char *text, G_GNUC_UNUSED void *data,
                                    GError **error)
{
    record_options.context_limit =
        arguments_parse_number(option, text, 20000000, "1 to 20000000", error);
    return record_options.context_limit > 0;
}

static const GOptionEntry entries[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Save here, not as " SUMMARY_DEFAULT_PATH "; %p is the process id and %h the host", "FILE"},
    {"sample", 0, 0, G_OPTION_ARG_NONE, &sample,
     "Only sample stacks and times: change no code, and count no calls", NULL},
    {"time-all", 0, 0, G_OPTION_ARG_NONE, &time_all,
     "Read the clock on every call of every function", NULL},
    {"watch", 0, 0, G_OPTION_ARG_STRING_ARRAY, &record_options.watch,
     "Time every call of the functions that match, and keep their slowest; repeatable", "GLOB"},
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
    struct read_ahead *ahead;
};

static char *next_path(const struct saving *saving)
{
    return output_path_expand(output ? output : SUMMARY_DEFAULT_PATH, saving->pid,
                              saving->saved + 1);
}

static void read_called_functions(void *saving, const struct profile_module *module, GArray *code,
                                  bool sampled)
{
    if (module->native || !listing_options.no_source)
        read_ahead_add(((struct saving *)saving)->ahead, module, code, sampled);
}

static void save_snapshot(void *self, struct profile *profile)
{
    struct saving *saving = self;
    struct terminal terminal = terminal_of(stderr);
    g_autofree char *path = next_path(saving);
    g_autoptr(GError) error = NULL;
    listings_capture_code(profile, &listing_options, saving->ahead);
    listings_capture_source(profile, &listing_options, saving->ahead);
    if (record_output_check(path, record_options.command, profile, &error) &&
        profile_save(profile, path, &error))
        saving->saved++;
    else
        terminal_printf(&terminal, TERMINAL_PLAIN, "calltime: %s\n", error->message);
}

/* Ctrl-C while calltime plans leaves a profile of nothing, which must not replace a good one. */
static bool never_got_going(const struct recording *recording, const struct profile *profile,
                            int status)
{
    bool stopped = record_options.pid ? recording_was_interrupted(recording) : status > 128;
    int64_t cpu_ns = 0;
    for (guint i = 0; stopped && i < profile->contexts->len; i++)
        cpu_ns += metrics_time_of(profile_context_at(profile, i)).cpu_ns;
    bool by_user = record_options.pid || status == 128 + SIGINT;
    return stopped &&
           ((recording_was_interrupted_early(recording) && cpu_ns < MAX_PREAMBLE_CPU_NS) ||
            (by_user && !profile->contexts->len));
}

struct final_save {
    struct profile *profile;
    struct profile_draft *draft;
    struct read_ahead *ahead;
    const char *path;
    GError **error;
};

static void *save_in_place(void *argument)
{
    const struct final_save *save = argument;
    listings_capture_source(save->profile, &listing_options, save->ahead);
    return GINT_TO_POINTER(
        record_output_check(save->path, record_options.command, save->profile, save->error) &&
        profile_draft_save(save->draft, save->path, save->error));
}

/* Frees the recording, and returns the exit status. `folder` is the one that calltime started in.
 */
static int save(struct recording *recording, struct profile *profile, struct read_ahead *ahead,
                const char *path, const char *folder, int status, GError **error)
{
    /* The user is waiting, so the save goes on beside the listings, and then beside the summary. */
    g_autoptr(profile_draft_t) draft = profile_draft_start(profile);
    listings_capture_code(profile, &listing_options, ahead);
    profile_draft_add_functions(draft);
    struct final_save job = {profile, draft, ahead, path, error};
    GThread *saver = g_thread_new("calltime-save", save_in_place, &job);
    if (!quiet)
        view_summary_tables(profile, stderr);
    /* By now the saver is mostly waiting for the disk. */
    recording_free(recording);
    bool in_place = g_thread_join(saver);
    g_autofree char *saved =
        in_place ? g_strdup(path) : record_output_save_elsewhere(profile, folder);
    if (quiet && !saved)
        view_summary_tables(profile, stderr);
    if (!quiet || !saved)
        view_summary_ending(profile, saved, stderr);
    profile_files_warn(profile, NULL, quiet && saved ? SHORTFALL_ANY : SHORTFALL_CRASH);
    if (in_place)
        return status;

    /* While its folder is there, the output may hold something else, which a script must not use.
     */
    bool folder_has_gone = g_error_matches(*error, G_FILE_ERROR, G_FILE_ERROR_NOENT);
    if (saved)
        g_prefix_error(error, "saved the profile as %s instead: ", saved);
    return saved && folder_has_gone ? status : RECORD_FAILED;
}

/* Any program may start a runtime, so only the end tells that none did. */
static bool check_runtime_options(const struct profile *profile, GError **error)
{
    for (guint i = 0; i < profile->processes->len; i++)
        if (!g_str_equal(profile_process_at(profile, i)->runtime, "native"))
            return true;
    if (!record_options.adapter_options)
        return true;
    g_set_error(error, RECORD_ERROR, RECORD_FAILED,
                "%s applies only to a runtime, and no Ruby, Java or Python ran; the profile was "
                "saved without it",
                record_options.adapter_options & ADAPTER_ALLOCATIONS    ? "--allocations"
                : record_options.adapter_options & ADAPTER_NO_C_METHODS ? "--no-c-methods"
                                                                        : "--operators");
    return false;
}

static int run(int argc, char **argv, GError **error)
{
    heap_keep_memory();
    g_autoptr(read_ahead_t) ahead = read_ahead_new();
    struct saving saving = {record_options.pid ? record_options.pid : getpid(), 0, ahead};
    g_autofree char **typed_options = arguments_typed_options();
    g_autofree char *as_typed = command_line_masked(typed_options);
    g_autofree char *probe = next_path(&saving);
    g_autofree char *folder = g_get_current_dir();
    record_options.as_typed = as_typed;
    record_options.keeps_heap = true;
    record_options.sample = sample;
    record_options.time_all = time_all;
    record_options.instructions = instructions;
    record_options.snapshot = save_snapshot;
    record_options.functions_called = read_called_functions;
    record_options.self = &saving;

    g_autoptr(recording_t) recording = NULL;
    if (!record_options_finish(argc, argv, error) ||
        !record_output_check(probe, record_options.command, NULL, error) ||
        !profile_check_writable(probe, error) || !(recording = record_options_start(error)))
        return record_options_status(*error);
    heap_use_huge_pages();
    saving.pid = recording_pid(recording);
    int status = record_options_wait(recording);
    heap_reuse_for_all();
    g_autoptr(GError) unmatched = NULL;
    recording_check_patterns(recording, &unmatched);
    g_autoptr(profile_t) profile = recording_profile(recording);
    if (never_got_going(recording, profile, status)) {
        g_set_error_literal(error, RECORD_ERROR, RECORD_FAILED, RECORD_INTERRUPTED_EARLY);
        return record_options.pid ? RECORD_FAILED : status;
    }
    if (unmatched) {
        g_propagate_error(error, g_steal_pointer(&unmatched));
        return RECORD_FAILED;
    }
    g_autofree char *path = next_path(&saving);
    struct profile *kept = heap_leave_to_exit(g_steal_pointer(&profile));
    status = save(g_steal_pointer(&recording), kept, heap_leave_to_exit(g_steal_pointer(&ahead)),
                  path, folder, status, error);
    return *error || check_runtime_options(kept, error) ? status : RECORD_FAILED;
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
        "and one that is not found 127.",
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
