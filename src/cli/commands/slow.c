#include "cli/view_options.h"

static int run(int argc, char **argv, GError **error)
{
    return view_options_run(argc, argv, view_slow, VIEW_SETS_IDLE_ASIDE, error);
}

const struct command command_slow = {
    .name = "slow",
    .rank = 23,
    .summary = "List the slowest single calls, and what each spent its time on",
    .usage = "[FILE] [OPTIONS]",
    .description =
        "Lists the slowest calls of each function: when and on which thread each ran, how long it "
        "was blocked, and the callees that had its time. Calls of about 1 ms or more are kept with "
        "no option to record, and shorter ones for the functions that record --watch names. In "
        "text, a slow moment appears once, under the outermost function of the program's own.",
    .examples = (const char *const[]){"calltime slow", "calltime slow --function 'handle*'",
                                      "calltime slow run.db --format json", NULL},
    .options = (const GOptionEntry *const[]){view_function_entries, view_module_entries,
                                             view_thread_entries, view_idle_entries,
                                             view_top_entries, view_format_entries, NULL},
    .run = run,
};
