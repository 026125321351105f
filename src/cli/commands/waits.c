#include "views/text/waits.h"
#include "cli/view_options.h"

static gboolean histograms;

static const GOptionEntry entries[] = {
    {"idle", 0, 0, G_OPTION_ARG_NONE, &view_options.idle,
     "Show idle waits and idle threads in text too, as CSV and JSON always do", NULL},
    {"histograms", 0, 0, G_OPTION_ARG_NONE, &histograms,
     "In text, also draw how long the single waits of each row took", NULL},
    {0},
};

static void print_waits(const struct view *view)
{
    view_waits(view, &(struct waits_options){view_options.idle, histograms});
}

static int run(int argc, char **argv, GError **error)
{
    return view_options_run(argc, argv, print_waits, VIEW_SETS_IDLE_ASIDE, error);
}

const struct command command_waits = {
    .name = "waits",
    .rank = 28,
    .summary = "Show what the program waited for, and who made it wait",
    .usage = "[FILE] [OPTIONS]",
    .description =
        "Lists the time that threads spent off the processor, by the program's own function, the "
        "reason and the object: the lock, file, socket or child. For a lock it names the function "
        "that held it. The rows add up to wall time less CPU time. With --function, only the waits "
        "under that function count. Threads that were deadlocked at the end are shown first.",
    .examples =
        (const char *const[]){"calltime -- ./server && calltime waits",
                              "calltime waits --function handle_request --histograms",
                              "calltime record -p 1234 --duration 1 && calltime waits", NULL},
    .options = (const GOptionEntry *const[]){view_function_entries, entries, view_top_entries,
                                             view_module_entries, view_thread_entries,
                                             view_format_entries, NULL},
    .run = run,
};
