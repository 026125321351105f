#include "cli/view_options.h"

static int run(int argc, char **argv, GError **error)
{
    return view_options_run(argc, argv, view_dist, VIEW_KEEPS_IDLE, error);
}

const struct command command_dist = {
    .name = "dist",
    .rank = 22,
    .summary = "Draw histograms of how long single calls took",
    .usage = "[FILE] [OPTIONS]",
    .description =
        "Draws the exclusive and the inclusive wall time of single calls, by power of two, "
        "for the functions with the most inclusive time. The program's own come first, and object "
        "creation, if it was recorded, comes last. Each histogram says how many calls it rests on.",
    .examples = (const char *const[]){"calltime dist", "calltime dist --function malloc",
                                      "calltime dist run.db --format csv", NULL},
    .options = (const GOptionEntry *const[]){view_function_entries, view_module_entries,
                                             view_top_entries, view_format_entries, NULL},
    .run = run,
};
