#include "cli/view_options.h"
#include "views/suggest.h"

static char *sort_key, *group_name, *column_keys;
static gboolean sections, unmeasured;
static struct report_options options;
static const struct column *chosen[COLUMNS + 1];

static const GOptionEntry entries[] = {
    {"sort", 's', 0, G_OPTION_ARG_STRING, &sort_key, "Sort by this column (default: wall_excl)",
     "COLUMN"},
    {"by", 0, 0, G_OPTION_ARG_STRING, &group_name, "What a row stands for",
     "function|module|thread|process|run"},
    {"columns", 0, 0, G_OPTION_ARG_STRING, &column_keys, "Show these columns, parted by commas",
     "LIST"},
    {"sections", 0, 0, G_OPTION_ARG_NONE, &sections,
     "Print four lists by process: counts, the time of events that are not functions, exclusive "
     "time and inclusive time",
     NULL},
    {"unmeasured", 0, 0, G_OPTION_ARG_NONE, &unmeasured,
     "List the functions that could not be measured, with the reasons", NULL},
    {0},
};

static bool parse_group(GError **error)
{
    static const char *const names[] = {
        [METRICS_BY_FUNCTION] = "function", [METRICS_BY_MODULE] = "module",
        [METRICS_BY_THREAD] = "thread",     [METRICS_BY_PROCESS] = "process",
        [METRICS_BY_RUN] = "run",           NULL,
    };
    int group = suggest_choose("grouping", group_name ?: "function", names, error);
    options.group = MAX(group, 0);
    return group >= 0;
}

static bool parse_columns(GError **error)
{
    g_auto(GStrv) keys = g_strsplit(column_keys ?: "", ",", -1);
    bool taken[COLUMNS] = {false};
    for (int i = 0, count = 0; keys[i]; i++) {
        const struct column *column = column_find(g_strstrip(keys[i]), error);
        if (!column)
            return false;
        if (!taken[column - columns])
            chosen[count++] = column;
        taken[column - columns] = true;
        options.chosen = chosen;
    }
    return !sort_key || (options.sort = column_find(sort_key, error));
}

static bool check_combination(GError **error)
{
    const char *conflict = NULL;
    if (sections && unmeasured)
        conflict = "--sections and --unmeasured cannot be combined";
    else if ((sections || unmeasured) && (sort_key || group_name || column_keys))
        conflict = "--sort, --by and --columns do not apply to --sections or --unmeasured";
    else if (view_options.functions && options.group != METRICS_BY_FUNCTION)
        conflict = "--function applies only to --by function";
    if (conflict)
        g_set_error_literal(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED, conflict);
    return !conflict;
}

static void print_report(const struct view *view)
{
    view_report(view, &options);
}

static int run(int argc, char **argv, GError **error)
{
    if (!parse_group(error) || !parse_columns(error) || !check_combination(error))
        return COMMAND_MISUSED;
    bool lists_code = options.group == METRICS_BY_FUNCTION || options.group == METRICS_BY_MODULE;
    return view_options_run(argc, argv,
                            sections     ? view_sections
                            : unmeasured ? view_unmeasured
                                         : print_report,
                            lists_code && !unmeasured ? VIEW_SETS_IDLE_ASIDE : VIEW_KEEPS_IDLE,
                            error);
}

const struct command command_report = {
    .name = "report",
    .rank = 20,
    .summary = "List functions with their calls and times",
    .usage = "[FILE] [OPTIONS]",
    .description = "Prints one row for each function, module, thread, process or run of a profile "
                   "(calltime.db by default). The exclusive times of all rows add up to <Total>. A "
                   "time marked ~ is estimated from samples; counts are always exact.",
    .examples =
        (const char *const[]){"calltime report", "calltime report --sort calls --top 10",
                              "calltime report --mine", "calltime report --by thread",
                              "calltime report --columns calls,p99,name --function 'parse*'",
                              "calltime report run.db --format json", NULL},
    .options = (const GOptionEntry *const[]){entries, view_top_entries, view_function_entries,
                                             view_module_entries, view_thread_entries,
                                             view_idle_entries, view_format_entries, NULL},
    .run = run,
};
