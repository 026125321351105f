#include "cli/view_options.h"

static int depth;

static gboolean parse_depth(const char *option, const char *value, void *data G_GNUC_UNUSED,
                            GError **error)
{
    return view_options_parse_count(option, value, &depth, error);
}

static const GOptionEntry entries[] = {
    {"depth", 0, 0, G_OPTION_ARG_CALLBACK, parse_depth, "Show at most N levels", "N"},
    {0},
};

static void print_tree(const struct view *view)
{
    view_tree(view, depth);
}

static int run(int argc, char **argv, GError **error)
{
    return view_options_run(argc, argv, print_tree, VIEW_SETS_IDLE_ASIDE, error);
}

const struct command command_tree = {
    .name = "tree",
    .rank = 26,
    .summary = "Show the call tree",
    .usage = "[FILE] [OPTIONS]",
    .description =
        "Prints the heaviest parts of the call tree, with all threads merged. A function "
        "that calls itself is one line. With --function, the tree is of what ran under "
        "that function, wherever it was called from.",
    .examples = (const char *const[]){"calltime tree", "calltime tree --function main --depth 3",
                                      "calltime tree --clock cpu --thread 'worker*'", NULL},
    .options =
        (const GOptionEntry *const[]){view_function_entries, entries, view_top_entries,
                                      view_clock_entries, view_module_entries, view_thread_entries,
                                      view_idle_entries, view_format_entries, NULL},
    .run = run,
};
