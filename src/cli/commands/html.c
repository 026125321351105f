#include "views/html/html.h"
#include "cli/listing_options.h"
#include "cli/profile_files.h"
#include "cli/view_options.h"
#include "profile/listings/text.h"
#include "views/inlined/inlined.h"
#include "views/selection.h"
#include "views/terminal.h"

/* The switch for inlined functions nearly doubles a report's data, so it takes this share of the
 * CPU time to earn it. */
#define INLINED_SHARE_FOR_SWITCH 0.05

static const char *output = "calltime.html";

static const GOptionEntry entries[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Write the report here, or to standard output for - (default: calltime.html)", "FILE"},
    {"whole-source", 0, 0, G_OPTION_ARG_NONE, &listing_options.whole_source,
     "Add the rest of each source file, from disk if it is unchanged", NULL},
    {0},
};

static int run(int argc, char **argv, GError **error)
{
    g_autoptr(profile_t) profile = view_options_load(argc, argv, PROFILE_LISTINGS, error);
    if (!profile)
        return COMMAND_FAILED;
    char **globs = view_options.modules;
    g_autofree char *modules = globs ? g_strjoinv(", ", globs) : NULL;
    g_autofree bool *kept = NULL;
    if ((globs || view_options.mine) &&
        !(kept = selection_of_modules(profile, globs, view_options.mine, error)))
        return COMMAND_FAILED;
    g_autoptr(output_file_t) file = profile_files_open_output(output, argc, argv, error);
    if (!file)
        return COMMAND_FAILED;

    listings_complete(profile, &listing_options);
    g_autoptr(profile_t) inlined =
        view_options.inlined || inlined_share(profile) >= INLINED_SHARE_FOR_SWITCH
            ? inlined_expand(profile)
            : NULL;
    g_autofree bool *inlined_kept =
        inlined && kept ? selection_of_modules(inlined, globs, view_options.mine, NULL) : NULL;
    struct html_inlining inlining = {inlined, inlined_kept, view_options.inlined,
                                     profile->functions->len};
    html_write(profile,
               &(struct html_options){kept, modules, .inlining = inlined ? &inlining : NULL},
               file->stream);
    if (!output_file_commit(file, error))
        return COMMAND_FAILED;
    if (file->stream != stdout) {
        struct terminal terminal = terminal_of(stderr);
        g_autofree char *contents = listings_text_describe(profile->listings);
        terminal_printf(&terminal, TERMINAL_PLAIN, "calltime: wrote %s, which holds %s\n", output,
                        contents);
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
        "disassembly. The file holds the source that the profile holds, and is no more readable "
        "than the profile.\n\n"
        "With --module or --mine the report opens narrowed, and still holds the rest behind a "
        "switch.",
    .examples =
        (const char *const[]){"calltime html -o report.html",
                              "calltime html server.db --source-map /build=$HOME/src", NULL},
    .options =
        (const GOptionEntry *const[]){entries, view_module_entries, listing_search_entries, NULL},
    .run = run,
};
