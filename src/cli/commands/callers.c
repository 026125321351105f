#include "cli/view_options.h"

static int run(int argc, char **argv, GError **error)
{
    return view_options_run(argc, argv, view_callers, VIEW_SETS_IDLE_ASIDE, error);
}

const struct command command_callers = {
    .name = "callers",
    .rank = 24,
    .summary = "Show who calls a function, and what it calls",
    .usage = "[FILE] [OPTIONS]",
    .description =
        "For each function that matches, or those with the most exclusive time, lists its "
        "callers, then the function marked *, then its callees. --top limits the functions, and "
        "the callers and callees of each.\n\n"
        "The time attributed to the callers adds up to the function's inclusive time. So "
        "does that of the callees with the function's own, which is its exclusive time.",
    .examples = (const char *const[]){"calltime callers --function malloc",
                                      "calltime callers --clock cpu --top 3", NULL},
    .options =
        (const GOptionEntry *const[]){view_function_entries, view_top_entries, view_clock_entries,
                                      view_module_entries, view_thread_entries, view_idle_entries,
                                      view_format_entries, NULL},
    .run = run,
};
