#include "views/text/diff.h"
#include "cli/profile_files.h"
#include "cli/view_options.h"
#include "profile/scope.h"
#include "profile/waits.h"
#include "views/gate/gate.h"
#include "views/html/html.h"
#include "views/inlined/inlined.h"
#include "views/selection.h"
#include "views/suggest.h"
#include "views/text/wait_changes.h"

#include <math.h>
#include <string.h>

/* As diff(1) has them, so that CI can tell a regression from a broken step. */
enum {
    WITHIN_LIMITS = 0,
    ABOVE_A_LIMIT = 1,
    TROUBLE = 2
};
enum {
    FORMAT_HTML = TABLE_JSON + 1
};

static char *sort_key, *format_name, *output, **limit_texts;
static double least_share = 1;
static gboolean of_waits;

static const GOptionEntry entries[] = {
    {"sort", 's', 0, G_OPTION_ARG_STRING, &sort_key,
     "Sort by the change in this column (default: wall_excl)", "COLUMN"},
    {"fail-above", 0, 0, G_OPTION_ARG_STRING_ARRAY, &limit_texts,
     "Exit with 1 if the column certainly grew by more than this, in <Total> or in a function; "
     "repeatable",
     "COLUMN=PERCENT"},
    {"min-share", 0, 0, G_OPTION_ARG_DOUBLE, &least_share,
     "--fail-above passes over functions with less than this share of the total (default: 1)",
     "PERCENT"},
    {"waits", 0, 0, G_OPTION_ARG_NONE, &of_waits,
     "List the changes in what was waited for, and not those in functions", NULL},
    {"format", 0, 0, G_OPTION_ARG_STRING, &format_name,
     "Default: html if the output ends in .html, or else text", "text|csv|json|html"},
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output, "Write here, and not to standard output",
     "FILE"},
    {0},
};

struct request {
    int format;
    enum column_id sort;
    GArray *limits; /* struct gate_limit */
};

static bool parse_column(const char *key, enum column_id *id, GError **error)
{
    const struct column *column = column_find(key, error);
    if (!column)
        return false;
    *id = column - columns;
    if (!comparison_covers(*id))
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                    "column '%s' cannot be compared; choose calls, instructions or a time", key);
    return comparison_covers(*id);
}

static bool parse_limit(const char *text, GArray *limits, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, "=", 2);
    char *number = parts[0] && parts[1] ? g_strstrip(parts[1]) : "", *end;
    struct gate_limit limit = {.percent = g_ascii_strtod(number, &end)};
    if (end == number || (*end && !g_str_equal(end, "%")) || !isfinite(limit.percent) ||
        limit.percent < 0) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                    "--fail-above takes COLUMN=PERCENT, such as calls=10, and not '%s'", text);
        return false;
    }
    if (!parse_column(g_strstrip(parts[0]), &limit.column, error))
        return false;
    g_array_append_val(limits, limit);
    return true;
}

static bool parse_request(int argc, struct request *request, GError **error)
{
    static const char *const formats[] = {[TABLE_TEXT] = "text",
                                          [TABLE_CSV] = "csv",
                                          [TABLE_JSON] = "json",
                                          [FORMAT_HTML] = "html",
                                          NULL};
    if (argc != 2) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                    "diff compares two profiles: calltime diff OLD NEW");
        return false;
    }
    if (!(least_share >= 0 && least_share <= 100)) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "--min-share takes 0 to 100");
        return false;
    }
    for (char **text = limit_texts; text && *text; text++)
        if (!parse_limit(*text, request->limits, error))
            return false;
    const char *implied = output && g_str_has_suffix(output, ".html") ? "html" : "text";
    request->format = suggest_choose("format", format_name ?: implied, formats, error);
    if (of_waits && request->format == FORMAT_HTML) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                    "--waits prints text, CSV or JSON, and no HTML");
        return false;
    }
    return request->format >= 0 && parse_column(sort_key ?: "wall_excl", &request->sort, error);
}

/* The report holds both scopes, so it takes the whole profiles and narrows them itself. */
static void write_report(const struct profile *before, const struct profile *after,
                         enum column_id sort, char **paths, FILE *out)
{
    char **globs = view_options.modules;
    bool narrows = globs || view_options.mine;
    g_autofree char *modules = globs ? g_strjoinv(", ", globs) : NULL;
    g_autofree bool *kept_before =
        narrows ? selection_of_modules(before, globs, view_options.mine, NULL) : NULL;
    g_autofree bool *kept_after =
        narrows ? selection_of_modules(after, globs, view_options.mine, NULL) : NULL;
    struct html_comparison comparison = {
        before, kept_before, {paths[0], paths[1]}, view_options.functions, sort, view_options.top};
    html_write(after, &(struct html_options){kept_after, modules, .comparison = &comparison}, out);
}

static bool print(struct comparison *comparison, const struct profile *before,
                  const struct profile *after, const struct request *request, char **paths,
                  GError **error)
{
    if (of_waits && !(waits_are_recorded(before) && waits_are_recorded(after))) {
        g_set_error(error, PROFILE_ERROR, 0, "%s does not say why its threads waited",
                    paths[waits_are_recorded(before)]);
        return false;
    }
    g_autoptr(output_file_t) file = profile_files_open_output(output, 2, paths, error);
    if (!file)
        return false;
    comparison_sort(comparison, request->sort);
    if (request->format == FORMAT_HTML) {
        write_report(before, after, request->sort, paths, file->stream);
    } else {
        struct view view = {.profile = comparison->after,
                            .out = file->stream,
                            .format = request->format,
                            .top = view_options.top};
        struct wait_sides sides = {comparison->before, comparison->after, view_options.functions};
        if (of_waits) {
            wait_changes_print(&view, &sides);
        } else {
            diff_print(&view, comparison, request->sort);
            wait_changes_print_notable(&view, &sides);
        }
    }
    return output_file_commit(file, error);
}

/* A misspelt name would leave its function unguarded, so a gate needs every pattern to match. */
static bool check_patterns(const struct comparison *comparison, GError **error)
{
    g_autofree bool *marks =
        g_new(bool, comparison->before->functions->len + comparison->after->functions->len + 1);
    for (char **pattern = view_options.functions; pattern && *pattern; pattern++) {
        if (!selection_mark_functions(comparison->before, *pattern, marks) &&
            !selection_mark_functions(comparison->after, *pattern, marks)) {
            g_set_error(error, SUGGEST_ERROR, 0, "cannot judge '%s', which is in neither profile",
                        *pattern);
            return false;
        }
    }
    return true;
}

static int judge(const struct gate *gate, const GArray *limits, GError **error)
{
    if (!gate_check_runs(gate, error) || !check_patterns(gate->comparison, error))
        return TROUBLE;
    int status = WITHIN_LIMITS;
    for (guint i = 0; i < limits->len; i++) {
        int culprits = gate_judge(gate, g_array_index(limits, struct gate_limit, i), error);
        if (culprits < 0)
            return TROUBLE;
        status = culprits ? ABOVE_A_LIMIT : status;
    }
    return status;
}

/* Leaves `narrow` as NULL if neither --module nor --mine was given. */
static bool narrow_down(const struct profile *whole, struct profile **narrow, GError **error)
{
    if (!view_options.modules && !view_options.mine)
        return true;
    g_autofree bool *kept =
        selection_of_modules(whole, view_options.modules, view_options.mine, error);
    *narrow = kept ? scope_narrow(whole, kept) : NULL;
    return kept;
}

static int run(int argc, char **argv, GError **error)
{
    g_autoptr(GArray) limits = g_array_new(FALSE, FALSE, sizeof(struct gate_limit));
    struct request request = {.limits = limits};
    if (!parse_request(argc, &request, error) ||
        !profile_files_check_output(output, argc, argv, error))
        return TROUBLE;

    bool expands = view_options.inlined;
    enum profile_part parts = expands       ? PROFILE_LISTINGS
                              : limits->len ? PROFILE_INSTRUCTIONS
                                            : PROFILE_TIMES;
    g_autoptr(profile_t) older = profile_files_load(argv[0], parts, error);
    g_autoptr(profile_t) newer = older ? profile_files_load(argv[1], parts, error) : NULL;
    if (!newer)
        return TROUBLE;
    g_autoptr(profile_t) expanded_older = expands ? inlined_expand(older) : NULL;
    g_autoptr(profile_t) expanded_newer = expands ? inlined_expand(newer) : NULL;
    const struct profile *before = expanded_older ?: older, *after = expanded_newer ?: newer;
    g_autoptr(profile_t) narrow_before = NULL, narrow_after = NULL;
    if (!narrow_down(before, &narrow_before, error) || !narrow_down(after, &narrow_after, error))
        return TROUBLE;
    g_autoptr(comparison_t) comparison = comparison_new(
        narrow_before ?: before, narrow_after ?: after, view_options.functions, error);
    if (!comparison || !print(comparison, before, after, &request, argv, error))
        return TROUBLE;
    struct gate gate = {comparison,         {before, after},
                        {argv[0], argv[1]}, view_options.functions != NULL,
                        least_share,        stderr};
    return limits->len ? judge(&gate, limits, error) : WITHIN_LIMITS;
}

const struct command command_diff = {
    .name = "diff",
    .rank = 60,
    .summary = "Show what changed between two profiles",
    .usage = "OLD NEW [OPTIONS]",
    .description =
        "Lists the changes in calls, times, percentiles and instructions, largest first. Functions "
        "are matched by name, so the program may have been rebuilt or moved.\n\n"
        "The exit status is 0, or 1 if a limit of --fail-above was passed, or 2 after an error. A "
        "run that crashed, lost calls or measured nothing is such an error. With --function, "
        "exactly the functions that match are judged.\n\n"
        "Calls and instructions are exact. A time fails only once noise cannot explain its growth, "
        "so for a limit on time let each side be a merged profile of several runs.",
    .examples =
        (const char *const[]){
            "calltime diff before.db after.db", "calltime diff before.db after.db -o changes.html",
            "calltime diff main.db branch.db --fail-above calls=5 --fail-above cpu_incl=20", NULL},
    .options = (const GOptionEntry *const[]){entries, view_top_entries, view_function_entries,
                                             view_module_entries, NULL},
    .run = run,
};
