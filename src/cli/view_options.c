#include "cli/view_options.h"

#include "cli/profile_files.h"
#include "profile/scope.h"
#include "views/inlined/inlined.h"
#include "views/selection.h"
#include "views/suggest.h"
#include "views/text/summary.h"

struct view_options view_options = {.top = VIEW_TOP_DEFAULT};

static gboolean parse_format(const char *option G_GNUC_UNUSED, const char *value,
                             void *data G_GNUC_UNUSED, GError **error)
{
    static const char *const names[] = {
        [TABLE_TEXT] = "text", [TABLE_CSV] = "csv", [TABLE_JSON] = "json", NULL};
    int format = suggest_choose("format", value, names, error);
    view_options.format = MAX(format, 0);
    return format >= 0;
}

static gboolean parse_clock(const char *option G_GNUC_UNUSED, const char *value,
                            void *data G_GNUC_UNUSED, GError **error)
{
    int clock = suggest_choose("clock", value, (const char *[]){"wall", "cpu", NULL}, error);
    view_options.by_cpu = clock == 1;
    return clock >= 0;
}

gboolean view_options_parse_count(const char *option, const char *value, int *count, GError **error)
{
    guint64 number;
    if (!g_ascii_string_to_unsigned(value, 10, 0, G_MAXUINT64, &number, NULL)) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                    "%s takes a whole number, or 0 for no limit, and not '%s'", option, value);
        return FALSE;
    }
    *count = (int)MIN(number, G_MAXINT);
    return TRUE;
}

static gboolean parse_top(const char *option, const char *value, void *data G_GNUC_UNUSED,
                          GError **error)
{
    return view_options_parse_count(option, value, &view_options.top, error);
}

const GOptionEntry view_format_entries[] = {
    {"format", 0, 0, G_OPTION_ARG_CALLBACK, parse_format,
     "Text has readable units; CSV and JSON have all rows, in nanoseconds", "text|csv|json"},
    {0},
};

const GOptionEntry view_top_entries[] = {
    {"top", 'n', 0, G_OPTION_ARG_CALLBACK, parse_top, "Show only the first N; 0 shows all", "N"},
    {0},
};

const GOptionEntry view_function_entries[] = {
    {"function", 'f', 0, G_OPTION_ARG_STRING_ARRAY, &view_options.functions,
     "Show the functions whose names match; repeatable", "GLOB"},
    {0},
};

const GOptionEntry view_thread_entries[] = {
    {"process", 0, 0, G_OPTION_ARG_STRING, &view_options.process,
     "Count only the processes with this id, or whose names match this glob", "PROCESS"},
    {"thread", 0, 0, G_OPTION_ARG_STRING, &view_options.thread,
     "Count only the threads with this id, or whose names match this glob", "THREAD"},
    {0},
};

const GOptionEntry view_module_entries[] = {
    {"module", 0, 0, G_OPTION_ARG_STRING_ARRAY, &view_options.modules,
     "Keep only the modules that match; the time of others goes to their callers; repeatable",
     "GLOB"},
    {"mine", 0, 0, G_OPTION_ARG_NONE, &view_options.mine,
     "Keep only the program's own code, as against the system's and installed libraries", NULL},
    {"inline", 0, 0, G_OPTION_ARG_NONE, &view_options.inlined,
     "Show inlined functions as rows and frames of their own", NULL},
    {0},
};

const GOptionEntry view_idle_entries[] = {
    {"idle", 0, 0, G_OPTION_ARG_NONE, &view_options.idle,
     "Count the threads that only idle in text too, as CSV and JSON always do", NULL},
    {0},
};

const GOptionEntry view_clock_entries[] = {
    {"clock", 0, 0, G_OPTION_ARG_CALLBACK, parse_clock,
     "Weigh by elapsed time (the default) or CPU time", "wall|cpu"},
    {0},
};

struct profile *view_options_load(int argc, char **argv, enum profile_part parts, GError **error)
{
    if (argc > 1) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                    "expected one profile, but got '%s' and '%s'", argv[0], argv[1]);
        return NULL;
    }
    if (argc == 0 && !g_file_test(SUMMARY_DEFAULT_PATH, G_FILE_TEST_EXISTS)) {
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_NOENT,
                    "there is no " SUMMARY_DEFAULT_PATH " here; name a profile, or record one with "
                    "'calltime -- PROGRAM'");
        return NULL;
    }
    return profile_files_load(argc ? argv[0] : SUMMARY_DEFAULT_PATH, parts, error);
}

static bool is_any_kept(const struct profile *profile, const bool *functions, const bool *kept,
                        GError **error)
{
    for (guint i = 0; i < profile->functions->len; i++)
        if (functions[i] && kept[i])
            return true;
    g_set_error(error, SUGGEST_ERROR, 0, "the functions that match are all outside %s",
                view_options.modules ? "the chosen modules" : "the program's own code");
    return false;
}

static bool all_patterns_match(const struct profile *profile)
{
    g_autofree bool *marks = g_new0(bool, profile->functions->len + 1);
    for (char **pattern = view_options.functions; pattern && *pattern; pattern++)
        if (!selection_mark_functions(profile, *pattern, marks))
            return false;
    return true;
}

/* A name that no function has may be that of an inlined one. `listed` is then the profile again,
 * with its listings. */
static struct profile *expand_if_wanted(const struct profile *loaded, const char *path,
                                        struct profile **listed)
{
    if (view_options.inlined)
        return inlined_expand(loaded);
    if (all_patterns_match(loaded) || !(*listed = profile_load(path, PROFILE_LISTINGS, NULL)))
        return NULL;
    g_autoptr(profile_t) expanded = inlined_expand(*listed);
    g_autofree bool *marks = g_new0(bool, expanded->functions->len + 1);
    for (char **pattern = view_options.functions; *pattern; pattern++)
        if (!selection_mark_functions(loaded, *pattern, marks) &&
            selection_mark_functions(expanded, *pattern, marks))
            return g_steal_pointer(&expanded);
    return NULL;
}

int view_options_run(int argc, char **argv, void (*print)(const struct view *),
                     enum view_idle_threads idle_threads, GError **error)
{
    const struct view_options *options = &view_options;
    g_autoptr(profile_t) loaded =
        view_options_load(argc, argv, options->inlined ? PROFILE_LISTINGS : PROFILE_TIMES, error);
    g_autofree bool *kept = NULL, *functions = NULL, *threads = NULL;
    if (!loaded)
        return argc > 1 ? COMMAND_MISUSED : COMMAND_FAILED;
    g_autoptr(profile_t) listed = NULL;
    g_autoptr(profile_t) expanded =
        expand_if_wanted(loaded, argc ? argv[0] : SUMMARY_DEFAULT_PATH, &listed);
    const struct profile *whole = expanded ?: loaded;
    if ((options->modules || options->mine) &&
        !(kept = selection_of_modules(whole, options->modules, options->mine, error)))
        return COMMAND_FAILED;
    g_autoptr(profile_t) narrow = kept ? scope_narrow(whole, kept) : NULL;
    const struct profile *profile = narrow ?: whole;
    if (options->functions &&
        (!(functions = selection_of_functions(profile, options->functions, error)) ||
         (kept && !is_any_kept(whole, functions, kept, error))))
        return COMMAND_FAILED;
    if ((options->process || options->thread) &&
        !(threads = selection_of_threads(profile, options->process, options->thread, error)))
        return COMMAND_FAILED;

    struct view view = {profile,         stdout,  options->format, options->top,
                        options->by_cpu, threads, functions,       .path = argc ? argv[0] : NULL};
    /* Whoever names a function or a thread wants to see it, idle or not. */
    bool sets_aside = idle_threads == VIEW_SETS_IDLE_ASIDE && options->format == TABLE_TEXT &&
                      !options->idle && !functions && !threads;
    g_autoptr(idle_t) idle = sets_aside ? idle_find(whole) : NULL;
    if (idle)
        view_set_idle_aside(&view, idle);
    print(&view);
    return 0;
}
