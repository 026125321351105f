#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/arguments.h"
#include "cli/output_path.h"
#include "cli/record_options.h"
#include "cli/record_output.h"
#include "flow/reader.h"
#include "profile/output_file.h"
#include "views/suggest.h"

static char *output;
static struct flow_reader reader;

static gboolean parse_depth(const char *option, const char *text, G_GNUC_UNUSED void *data,
                            GError **error)
{
    reader.max_depth =
        (unsigned)arguments_parse_number(option, text, INT32_MAX, "a number from 1 up", error);
    return reader.max_depth > 0;
}

static gboolean parse_min_time(const char *option, const char *text, G_GNUC_UNUSED void *data,
                               GError **error)
{
    double seconds = 0;
    bool valid = !strcmp(text, "0") || record_options_parse_seconds(option, text, &seconds, error);
    reader.min_ns = (int64_t)MIN(seconds * 1e9, 1e18);
    return valid;
}

static gboolean parse_format(G_GNUC_UNUSED const char *option, const char *text,
                             G_GNUC_UNUSED void *data, GError **error)
{
    static const char *const names[] = {[FLOW_TEXT] = "text", [FLOW_CHROME] = "chrome", NULL};
    int format = suggest_choose("format", text, names, error);
    reader.printer.format = MAX(format, 0);
    return format >= 0;
}

static const GOptionEntry entries[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Write here, not to standard error; %p is the process id and %h the host", "FILE"},
    {"format", 0, 0, G_OPTION_ARG_CALLBACK, parse_format, "chrome is JSON for Perfetto",
     "text|chrome"},
    {"depth", 0, 0, G_OPTION_ARG_CALLBACK, parse_depth, "Print only this many levels of calls",
     "N"},
    {"min-time", 0, 0, G_OPTION_ARG_CALLBACK, parse_min_time,
     "Print only calls that take this long, such as 100us", "TIME"},
    {0},
};

static bool cannot_write(int cause, GError **error)
{
    g_set_error(error, RECORD_ERROR, RECORD_FAILED, "cannot write %s: %s",
                output ? output : "the flow", g_strerror(cause));
    return false;
}

/* An earlier file is emptied only once the program has started. */
static FILE *open_output(GError **error)
{
    if (output && !record_output_check(output, record_options.command, NULL, error))
        return NULL;
    FILE *out =
        output ? output_file_append(output) : fdopen(fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 3), "w");
    if (!out)
        cannot_write(errno, error);
    return out;
}

static void empty_output(FILE *out, GError **error)
{
    if (output && !output_file_is_descriptor(output) && ftruncate(fileno(out), 0) < 0 &&
        errno != EINVAL)
        cannot_write(errno, error);
}

static void print_caveats(const struct recording *recording)
{
    struct terminal terminal = terminal_of(stderr);
    const GPtrArray *notes = recording_notes(recording);
    for (guint i = 0; i < notes->len; i++)
        terminal_printf(&terminal, TERMINAL_PLAIN, "calltime: %s\n", (const char *)notes->pdata[i]);
    if (reader.dropped)
        fprintf(stderr,
                "calltime: dropped %" G_GUINT64_FORMAT " events that were cut short or damaged\n",
                reader.dropped);
}

static int run(int argc, char **argv, GError **error)
{
    FILE *out = NULL;
    g_autofree char *pattern = g_steal_pointer(&output);
    if (pattern)
        output = output_path_expand(pattern, record_options.pid ?: getpid(), 1);
    if (!record_options_finish(argc, argv, error) || !(out = open_output(error)))
        return RECORD_FAILED;
    struct record_client client = flow_reader_client(&reader);
    reader.printer.terminal = terminal_of(out);
    reader.attached = record_options.pid != 0;
    record_options.client = &client;

    g_autoptr(recording_t) recording = record_options_start(error);
    int status = recording ? 0 : record_options_status(*error);
    if (recording) {
        empty_output(out, error);
        __atomic_store_n(&reader.recording, recording, __ATOMIC_RELEASE);
        status = record_options_wait(recording);
    }
    flow_reader_finish(&reader);
    /* A reader that has seen enough, as `head` has, is no failure. */
    bool failed = ferror(out);
    failed |= fclose(out) != 0;
    int cause = reader.write_error ?: errno;
    if (failed && cause != EPIPE && !*error)
        cannot_write(cause, error);
    if (recording && !*error && recording_check_patterns(recording, error))
        print_caveats(recording);
    return recording && *error ? RECORD_FAILED : status;
}

const struct command command_flow = {
    .name = "flow",
    .rank = 47,
    .summary = "Print each entry and return as a program runs",
    .usage = "[OPTIONS] -- COMMAND [ARG...]\n[OPTIONS] -p PID",
    .description =
        "Prints `-> f` for each entry and `<- f` for each return, indented for each thread. An "
        "entry shows when it was made. A return shows the call's inclusive and exclusive time, "
        "wall and CPU, without the cost of printing. A program that makes calls faster than they "
        "can be printed is made to wait.",
    .examples =
        (const char *const[]){"calltime flow --only 'parse*' -- ./compiler input.txt",
                              "calltime flow --min-time 1ms --depth 6 -- python3 app.py",
                              "calltime flow --format chrome -o trace.json -- ./server", NULL},
    .options = (const GOptionEntry *const[]){entries, record_target_entries, NULL},
    .runs_program = TRUE,
    .run = run,
};
