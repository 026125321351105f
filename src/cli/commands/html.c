#include "views/html/html.h"
#include "cli/listing_options.h"
#include "cli/view_options.h"
#include "profile/output_file.h"
#include "views/text/summary.h"

#include <sys/stat.h>

static const char *output = "calltime.html";

static const GOptionEntry entries[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Write the report here, or to standard output for - (default: calltime.html)", "FILE"},
    {"whole-source", 0, 0, G_OPTION_ARG_NONE, &listing_options.whole_source,
     "Add the rest of each source file, from disk if it is unchanged", NULL},
    {0},
};

static bool is_same_file(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

static int run(int argc, char **argv, GError **error)
{
    const char *path = g_str_equal(output, "-") ? NULL : output;
    g_autoptr(profile_t) profile = view_options_load(argc, argv, PROFILE_LISTINGS, error);
    if (!profile)
        return 1;
    if (path && is_same_file(path, argc ? argv[0] : SUMMARY_DEFAULT_PATH)) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_EXIST,
                    "%s is the profile itself; give the report another name", path);
        return 1;
    }
    g_autoptr(output_file_t) file = output_file_open(path, error);
    if (!file)
        return 1;

    listings_complete(profile, &listing_options);
    html_write(profile, file->stream);
    if (!output_file_commit(file, error))
        return 1;
    if (path) {
        struct terminal terminal = terminal_of(stderr);
        terminal_printf(&terminal, TERMINAL_PLAIN, "calltime: wrote %s\n", path);
    }
    return 0;
}

const struct command command_html = {
    .name = "html",
    .rank = 60,
    .summary = "Write a report that opens in a browser",
    .usage = "[FILE] [-o REPORT.html] [OPTIONS]",
    .description =
        "Writes one file that works offline: an overview, a table of functions, a flame graph, a "
        "call tree, and a page for each function with its latencies, callers, callees, source and "
        "disassembly. The file holds the source that the profile holds.",
    .examples =
        (const char *const[]){"calltime html -o report.html",
                              "calltime html server.db --source-map /build=$HOME/src", NULL},
    .options = (const GOptionEntry *const[]){entries, listing_search_entries, NULL},
    .run = run,
};
