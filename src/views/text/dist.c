/* The latency histograms of functions. */
#include "profile/ownership.h"
#include "views/labels.h"
#include "views/names.h"
#include "views/text/octaves.h"
#include "views/units.h"
#include "views/view.h"

#include <string.h>

enum {
    USUAL_FUNCTIONS = 10
};

/* An own function is not put first if it took less than this share of the time of the slowest. */
#define TRIFLING 0.001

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

static void add_buckets(struct table *table, const struct metrics_row *function, const char *kind,
                        const struct profile_histogram *histogram)
{
    struct octaves octaves = octaves_of(histogram);
    for (int i = octaves.first; i <= octaves.last; i++) {
        struct dist_row row = {*function, kind, octave_start(i), octave_start(i + 1),
                               octaves.counts[i]};
        table_add_row(table, &row, TERMINAL_PLAIN);
    }
}

static void print_data(const struct view *view, const GArray *rows)
{
    static const enum column_id shared[] = {COLUMN_TYPE,  COLUMN_MODULE,      COLUMN_NAME,
                                            COLUMN_CALLS, COLUMN_TIMED_CALLS, COLUMN_ESTIMATED};
    struct table *table = view_table(view);
    for (size_t i = 0; i < G_N_ELEMENTS(shared); i++)
        table_add_column(table, &columns[shared[i]], TABLE_FIXED);
    for (size_t i = 0; i < G_N_ELEMENTS(bucket_columns); i++)
        table_add_column(table, &bucket_columns[i], TABLE_FIXED);
    for (guint i = 0; i < rows->len; i++) {
        const struct metrics_row *row = &g_array_index(rows, struct metrics_row, i);
        const struct profile_function *function = profile_function_at(view->profile, row->function);
        add_buckets(table, row, "exclusive", &function->exclusive);
        add_buckets(table, row, "inclusive", &function->inclusive);
        add_buckets(table, row, "lifetime", &function->lifetimes);
    }
    table_finish(table);
}

static void draw_histogram(const struct terminal *terminal, const char *kind,
                           const struct metrics_row *row, const struct profile_histogram *histogram)
{
    struct octaves octaves = octaves_of(histogram);
    g_autoptr(GString) caption = g_string_new(NULL);
    g_string_printf(caption, "%s time (ns) of ", kind);
    if (octaves.sum < row->calls)
        g_string_append_printf(caption, "%s timed calls out of %s", units_count(octaves.sum).text,
                               units_count(row->calls).text);
    else if (row->timed_calls < row->calls)
        g_string_append_printf(caption, "%s calls, estimated from %s timed ones",
                               units_count(octaves.sum).text, units_count(row->timed_calls).text);
    else
        g_string_append_printf(caption, "%s call%s", units_count(octaves.sum).text,
                               units_plural(octaves.sum));
    if (octaves.sum)
        g_string_append_printf(caption, ": p50 %s, p99 %s, p99.9 %s, max %s",
                               units_time(metrics_percentile(histogram, 0.5)).text,
                               units_time(metrics_percentile(histogram, 0.99)).text,
                               units_time(metrics_percentile(histogram, 0.999)).text,
                               units_time(histogram->max_ns).text);
    fputs("  ", terminal->out);
    terminal_wrap(terminal, TERMINAL_PLAIN, 2, caption->str);
    octaves_draw(terminal, &octaves);
    fputc('\n', terminal->out);
}

static void print_title(const struct terminal *terminal, const char *start, const char *name,
                        const char *end)
{
    int width = terminal->width ?: INT_MAX;
    g_autofree char *escaped_start = terminal_escape(start);
    int room = width - terminal_width_of(escaped_start) - (int)strlen(end);
    g_autofree char *shortened = names_shorten(name, MAX(room, width / 2));
    g_autofree char *title = g_strconcat(escaped_start, shortened, end, NULL);
    g_autofree char *fitted = terminal_fit(title, width);
    terminal_printf(terminal, TERMINAL_BOLD, "%s\n", fitted);
}

static void print_text(const struct view *view, const GArray *rows)
{
    struct terminal terminal = terminal_of(view->out);
    g_auto(GStrv) labels = labels_new(view->profile);
    g_autoptr(GHashTable) modules = labels_of_modules(view->profile);
    if (rows->len == 0)
        fputs("No call was timed.\n", view->out);
    for (guint i = 0; i < rows->len; i++) {
        const struct metrics_row *row = &g_array_index(rows, struct metrics_row, i);
        const struct profile_function *function = profile_function_at(view->profile, row->function);
        const char *module = g_hash_table_lookup(modules, row->module);
        g_autofree char *start = g_strdup_printf("%s, %s, ", *module ? module : ".", row->type);
        print_title(&terminal, start, labels[row->function], row->estimated ? " (estimated)" : "");
        draw_histogram(&terminal, "Exclusive", row, &function->exclusive);
        draw_histogram(&terminal, "Inclusive", row, &function->inclusive);
        if (function->lifetimes.count)
            draw_histogram(&terminal, "Suspended calls, from entry to return:",
                           &(struct metrics_row){.calls = function->lifetimes.count,
                                                 .timed_calls = function->lifetimes.count},
                           &function->lifetimes);
    }
}

/* Appends the first of the object creations, or of the rest. Returns how many it left out. */
static guint take_first(const struct view *view, const GArray *rows, bool creations, GArray *taken)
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

/* Moves the program's own functions to the front, and those of idle threads to the back. */
static void put_what_matters_first(const struct view *view, GArray *rows)
{
    enum {
        OWN,
        OTHER,
        IDLE,
        RANKS
    };
    g_autofree bool *own = ownership_of_functions(view->profile);
    g_autoptr(idle_t) idle = idle_find(view->profile);
    g_autoptr(metrics_t) busy = metrics_new(view->profile, METRICS_BY_FUNCTION, idle->busy);
    g_autofree int64_t *busy_ns = g_new0(int64_t, view->profile->functions->len);
    int64_t slowest_own_ns = 0;
    for (guint i = 0; i < busy->rows->len; i++) {
        const struct metrics_row *row = metrics_row_at(busy, i);
        busy_ns[row->function] = row->inclusive.wall_ns;
        if (own[row->function])
            slowest_own_ns = MAX(slowest_own_ns, row->inclusive.wall_ns);
    }

    g_autoptr(GArray) unordered = g_array_copy(rows);
    g_array_set_size(rows, 0);
    for (int rank = 0; rank < RANKS; rank++) {
        for (guint i = 0; i < unordered->len; i++) {
            const struct metrics_row *row = &g_array_index(unordered, struct metrics_row, i);
            int64_t ns = busy_ns[row->function];
            bool matters = own[row->function] && (double)ns >= TRIFLING * (double)slowest_own_ns;
            if (rank == (ns < row->inclusive.wall_ns / 2 ? IDLE : matters ? OWN : OTHER))
                g_array_append_vals(rows, row, 1);
        }
    }
}

void view_dist(const struct view *view)
{
    bool text = view->format == TABLE_TEXT;
    g_autoptr(metrics_t) metrics = metrics_new(view->profile, METRICS_BY_FUNCTION, NULL);
    g_autoptr(GArray) rows = view_select_rows(view, metrics, &columns[COLUMN_WALL_INCL]);
    if (text)
        put_what_matters_first(view, rows);
    g_autoptr(GArray) shown = g_array_new(FALSE, FALSE, sizeof(struct metrics_row));
    /* Text has the object creations last, and CSV and JSON have them first. */
    guint omitted = take_first(view, rows, !text, shown);
    omitted += take_first(view, rows, text, shown);
    (text ? print_text : print_data)(view, shown);
    view_print_omitted(view, omitted, "function");
}
