#include "views/export/export.h"
#include "cli/profile_files.h"
#include "cli/view_options.h"
#include "views/suggest.h"

#include <string.h>
#include <unistd.h>

enum {
    PPROF,
    CALLGRIND,
    FOLDED,
    SPEEDSCOPE
};

static char *format_name, *output, **labels;
static FILE *out;
static int format;

static const GOptionEntry entries[] = {
    {"format", 0, 0, G_OPTION_ARG_STRING, &format_name, "The format to write",
     "pprof|callgrind|folded|speedscope"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write here, and not to standard output",
     "FILE"},
    {"label", 0, 0, G_OPTION_ARG_STRING_ARRAY, &labels,
     "Add a label to every pprof sample; repeatable", "KEY=VALUE"},
    {0},
};

static const char *find_misuse(void)
{
    for (char **label = labels; label && *label; label++) {
        const char *equals = strchr(*label, '=');
        if (!equals || equals == *label || !equals[1])
            return "--label takes KEY=VALUE";
    }
    if (labels && format != PPROF)
        return "--label applies only to --format pprof";
    if (format == PPROF && !output && isatty(STDOUT_FILENO))
        return "pprof is binary, and not for a terminal; add -o profile.pb.gz";
    return NULL;
}

static bool parse_request(GError **error)
{
    static const char *const names[] = {[PPROF] = "pprof",
                                        [CALLGRIND] = "callgrind",
                                        [FOLDED] = "folded",
                                        [SPEEDSCOPE] = "speedscope",
                                        NULL};
    if (format_name && (format = suggest_choose("format", format_name, names, error)) < 0)
        return false;
    const char *misuse = format_name
                             ? find_misuse()
                             : "export needs --format pprof, callgrind, folded or speedscope";
    if (misuse)
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, misuse);
    return !misuse;
}

static void print(const struct view *chosen)
{
    struct view view = *chosen;
    view.out = out;
    if (format == PPROF)
        export_pprof(&view, labels);
    else if (format == CALLGRIND)
        export_callgrind(&view);
    else if (format == FOLDED)
        export_folded(&view);
    else
        export_speedscope(&view);
}

static int run(int argc, char **argv, GError **error)
{
    if (!parse_request(error) || !profile_files_check_output(output, argc, argv, error))
        return COMMAND_MISUSED;
    g_autoptr(output_file_t) file = profile_files_open_output(output, argc, argv, error);
    if (!file)
        return COMMAND_FAILED;
    out = file->stream;
    int status = view_options_run(argc, argv, print, VIEW_KEEPS_IDLE, error);
    return status == 0 && !output_file_commit(file, error) ? COMMAND_FAILED : status;
}

const struct command command_export = {
    .name = "export",
    .rank = 64,
    .summary = "Write a profile for pprof, KCachegrind, flame graphs or speedscope",
    .usage = "[FILE] --format FORMAT [-o OUT] [OPTIONS]",
    .description =
        "Times are in nanoseconds. pprof and callgrind hold calls and wall, CPU, user and "
        "system time; folded and speedscope hold the one that --clock chooses. pprof also "
        "carries build ids, and labels for the host, process and thread.",
    .examples =
        (const char *const[]){
            "calltime export --format pprof --label service=api -o api.pb.gz",
            "calltime export --format callgrind -o callgrind.out",
            "calltime export --format folded --clock cpu | flamegraph.pl > cpu.svg", NULL},
    .options = (const GOptionEntry *const[]){entries, view_clock_entries, view_module_entries,
                                             view_thread_entries, NULL},
    .run = run,
};
