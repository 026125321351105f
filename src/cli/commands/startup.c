#include "cli/view_options.h"

static int run(int argc, char **argv, GError **error)
{
    return view_options_run(argc, argv, view_startup, VIEW_KEEPS_IDLE, error);
}

const struct command command_startup = {
    .name = "startup",
    .rank = 45,
    .summary = "Show what each library's initializers cost",
    .usage = "[FILE] [OPTIONS]",
    .description =
        "Lists the libraries whose initializers ran, at start-up or in dlopen, with the "
        "slowest constructors of each, and the time before main. A library that another's "
        "constructor loads is counted in its own row only, so the rows add up to <Total>.",
    .examples = (const char *const[]){"calltime -- gdb --version && calltime startup",
                                      "calltime startup --top 0", NULL},
    .options = (const GOptionEntry *const[]){view_top_entries, view_module_entries,
                                             view_thread_entries, view_format_entries, NULL},
    .run = run,
};
