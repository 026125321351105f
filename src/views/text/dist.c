/* Latency histograms by power of two, drawn as DTrace's quantize() draws them. */
#include "views/labels.h"
#include "views/units.h"
#include "views/view.h"

#include <inttypes.h>
#include <math.h>

enum {
    USUAL_FUNCTIONS = 10,
    VALUE_WIDTH = 16,
    BAR_WIDTH = 40,
    COUNT_WIDTH = 11,
    FULL_WIDTH = 79,
    NARROW_VALUE_WIDTH = 12,
    NARROWEST_BAR = 16,
};

struct dist_row {
    struct metrics_row metrics;
    const char *kind;
    int64_t from_ns, to_ns, count;
};

#define AT(field) offsetof(struct dist_row, field)

static const struct column bucket_columns[] = {
    {"kind", "", COLUMN_TEXT, AT(kind), NULL},
    {"from_ns", "", COLUMN_TIME, AT(from_ns), NULL},
    {"to_ns", "", COLUMN_TIME, AT(to_ns), NULL},
    {"count", "", COLUMN_COUNT, AT(count), NULL},
};

struct octaves {
    int64_t counts[METRICS_OCTAVES], sum;
    int first, last; /* of those that are not empty */
};

static struct octaves count_octaves(const struct profile_histogram *histogram)
{
    struct octaves octaves = {.first = METRICS_OCTAVES, .last = -1};
    metrics_octaves(histogram, octaves.counts);
    for (int i = 0; i < METRICS_OCTAVES; i++) {
        octaves.sum += octaves.counts[i];
        if (octaves.counts[i]) {
            octaves.first = MIN(octaves.first, i);
            octaves.last = i;
        }
    }
    return octaves;
}

static int64_t octave_start(int octave)
{
    return octave ? INT64_C(1) << (octave - 1) : 0;
}

static void add_buckets(struct table *table, const struct metrics_row *function, const char *kind,
                        const struct profile_histogram *histogram)
{
    struct octaves octaves = count_octaves(histogram);
    for (int i = octaves.first; i <= octaves.last; i++) {
        struct dist_row row = {*function, kind, octave_start(i), octave_start(i + 1),
                               octaves.counts[i]};
        row.metrics.timed_calls = octaves.sum;
        table_add_row(table, &row, TERMINAL_PLAIN);
    }
}

static void print_data(const struct view *view, const GArray *rows)
{
    static const enum column_id shared[] = {COLUMN_TYPE,  COLUMN_MODULE,      COLUMN_NAME,
                                            COLUMN_CALLS, COLUMN_TIMED_CALLS, COLUMN_ESTIMATED};
    struct table *table = table_new(view->out, view->format);
    for (size_t i = 0; i < G_N_ELEMENTS(shared); i++)
        table_add_column(table, &columns[shared[i]], TABLE_FIXED);
    for (size_t i = 0; i < G_N_ELEMENTS(bucket_columns); i++)
        table_add_column(table, &bucket_columns[i], TABLE_FIXED);
    for (guint i = 0; i < rows->len; i++) {
        const struct metrics_row *row = &g_array_index(rows, struct metrics_row, i);
        const struct profile_function *function = profile_function_at(view->profile, row->function);
        add_buckets(table, row, "exclusive", &function->exclusive);
        add_buckets(table, row, "inclusive", &function->inclusive);
    }
    table_finish(table);
}

static void draw_octaves(const struct terminal *terminal, const struct octaves *octaves)
{
    bool narrow = terminal->width && terminal->width < FULL_WIDTH;
    int value_width = narrow ? NARROW_VALUE_WIDTH : VALUE_WIDTH;
    int bar_width = narrow ? terminal->width - value_width - COUNT_WIDTH - 3 : BAR_WIDTH;
    bar_width = CLAMP(bar_width, NARROWEST_BAR, BAR_WIDTH) & ~1;

    g_autofree char *dashes = g_strnfill((bar_width - sizeof "Distribution ") / 2, '-');
    g_autofree char *marks = g_strnfill(bar_width, '@');
    fprintf(terminal->out, "%*s  %s Distribution %s count\n", value_width, "value", dashes, dashes);
    for (int i = MAX(octaves->first - 1, 0); i <= octaves->last + 1; i++) {
        int length = (int)lround((double)octaves->counts[i] * bar_width / (double)octaves->sum);
        fprintf(terminal->out, "%*" PRId64 " |", value_width, octave_start(i));
        terminal_printf(terminal, TERMINAL_CYAN, "%-*.*s", bar_width, length, marks);
        fprintf(terminal->out, " %-*" PRId64, narrow ? 0 : COUNT_WIDTH, octaves->counts[i]);
        if (!narrow)
            terminal_printf(terminal, TERMINAL_DIM, " %7s", units_time(octave_start(i)).text);
        fputc('\n', terminal->out);
    }
}

static void draw_histogram(const struct terminal *terminal, const char *kind, int64_t calls,
                           const struct profile_histogram *histogram)
{
    struct octaves octaves = count_octaves(histogram);
    g_autoptr(GString) caption = g_string_new(NULL);
    g_string_printf(caption, "%s time (ns) of ", kind);
    if (octaves.sum < calls)
        g_string_append_printf(caption, "%s timed calls out of %s", units_count(octaves.sum).text,
                               units_count(calls).text);
    else
        g_string_append_printf(caption, "%s call%s", units_count(octaves.sum).text,
                               units_plural(octaves.sum));
    if (octaves.sum)
        g_string_append_printf(caption, ": p50 %s, p99 %s, max %s",
                               units_time(metrics_percentile(histogram, 0.5)).text,
                               units_time(metrics_percentile(histogram, 0.99)).text,
                               units_time(histogram->max_ns).text);
    fputs("  ", terminal->out);
    terminal_wrap(terminal, TERMINAL_PLAIN, 2, caption->str);
    if (octaves.sum)
        draw_octaves(terminal, &octaves);
    fputc('\n', terminal->out);
}

static void print_text(const struct view *view, const GArray *rows)
{
    struct terminal terminal = terminal_of(view->out);
    g_auto(GStrv) labels = labels_new(view->profile);
    if (rows->len == 0)
        fputs("No call was timed.\n", view->out);
    for (guint i = 0; i < rows->len; i++) {
        const struct metrics_row *row = &g_array_index(rows, struct metrics_row, i);
        const struct profile_function *function = profile_function_at(view->profile, row->function);
        const char *module =
            profile_module_name(profile_module_at(view->profile, function->module));
        g_autofree char *label =
            g_strdup_printf("%s, %s, %s%s", *module ? module : ".", row->type,
                            labels[row->function], row->estimated ? " (estimated)" : "");
        g_autofree char *escaped = terminal_escape(label);
        g_autofree char *fitted = terminal_fit(escaped, terminal.width ?: INT_MAX);
        terminal_printf(&terminal, TERMINAL_BOLD, "%s\n", fitted);
        draw_histogram(&terminal, "Exclusive", row->calls, &function->exclusive);
        draw_histogram(&terminal, "Inclusive", row->calls, &function->inclusive);
    }
}

/* Appends the slowest object creations, or the slowest of the rest. Returns how many it left out.
 */
static guint take_slowest(const struct view *view, const GArray *rows, bool creations,
                          GArray *taken)
{
    guint room = view_limit(view, USUAL_FUNCTIONS), omitted = 0;
    for (guint i = 0; i < rows->len; i++) {
        const struct metrics_row *row = &g_array_index(rows, struct metrics_row, i);
        const struct profile_function *function = profile_function_at(view->profile, row->function);
        if ((function->type == PROFILE_OBJ_NEW) != creations ||
            (!view->functions && row->timed_calls <= 0))
            continue;
        if (room == 0) {
            omitted++;
        } else {
            g_array_append_vals(taken, row, 1);
            room--;
        }
    }
    return omitted;
}

void view_dist(const struct view *view)
{
    g_autoptr(metrics_t) metrics = metrics_new(view->profile, METRICS_BY_FUNCTION, NULL);
    g_autoptr(GArray) rows = view_select_rows(view, metrics, &columns[COLUMN_WALL_INCL]);
    g_autoptr(GArray) shown = g_array_new(FALSE, FALSE, sizeof(struct metrics_row));
    guint omitted = take_slowest(view, rows, true, shown);
    omitted += take_slowest(view, rows, false, shown);
    (view->format == TABLE_TEXT ? print_text : print_data)(view, shown);
    view_print_omitted(view, omitted, "function");
}
