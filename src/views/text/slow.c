/* The slowest single calls. Text shows those of each function in turn. */
#include "profile/ownership.h"
#include "views/labels.h"
#include "views/names.h"
#include "views/text/slow_rows.h"
#include "views/units.h"
#include "views/wait_words.h"

enum {
    USUAL_FUNCTIONS = 5,
    USUAL_CALLS = 3, /* of each, unless it was asked for by name */
    CALLERS_SHOWN = 4,
    WIDEST_CALLER = 40,
    SIDE_FRAMES = 10, /* so many callees are drawn beside those that had most of the call's time */
    MAX_INDENT = 16
};

#define AT(field) offsetof(struct slow_row, field)

/* The calls of one function, in text. */
struct section {
    const struct metrics_row *row;
    GPtrArray *entries;
    bool is_own;
};

static void print_title(const struct terminal *terminal, const struct metrics_row *row,
                        const char *label)
{
    g_autofree char *name = names_shorten(label, terminal->width ?: INT_MAX);
    const char *mark = row->estimated ? "~" : "";
    terminal_printf(terminal, TERMINAL_BOLD, "%s\n", name);
    terminal_printf(terminal, TERMINAL_PLAIN, "%s call%s: p50 %s%s, p99 %s%s, p99.9 %s%s\n",
                    units_count(row->calls).text, units_plural(row->calls), mark,
                    units_time(row->p50_ns).text, mark, units_time(row->p99_ns).text, mark,
                    units_time(row->p999_ns).text);
}

/* A cause is often a helper that many share. The callee on the way to it then tells calls apart. */
static const char *via_of(const struct slow_entry *entry, char *const *labels)
{
    uint32_t callee = entry->path_length > 1 ? slow_frame_at(entry, 1)->function : entry->cause;
    return entry->cause == entry->function || entry->cause == callee ? "" : labels[callee];
}

static void print_calls(const struct view *view, const GPtrArray *entries, char *const *labels)
{
    bool has_gc = false, has_stops = false, has_waits = false, has_via = false;
    for (guint i = 0; i < entries->len; i++) {
        has_gc |= ((const struct slow_entry *)entries->pdata[i])->gc_ns > 0;
        has_stops |= ((const struct slow_entry *)entries->pdata[i])->call->stopped_ns > 0;
        has_waits |= slow_main_waits(entries->pdata[i]) > 0;
        has_via |= *via_of(entries->pdata[i], labels) != 0;
    }
    struct table *table = view_table(view);
    table_omit_legend(table);
    table_add_column(table, &slow_columns[SLOW_WALL], TABLE_ESTIMABLE);
    table_add_column(table, &slow_columns[SLOW_CPU], TABLE_ESTIMABLE | TABLE_SPARE);
    table_add_column(table, &slow_columns[SLOW_BLOCKED], TABLE_OPTIONAL);
    if (has_gc)
        table_add_column(table, &slow_columns[SLOW_GC], TABLE_OPTIONAL);
    if (has_stops)
        table_add_column(table, &slow_columns[SLOW_STOPPED], TABLE_OPTIONAL);
    table_add_column(table, &slow_columns[SLOW_START], TABLE_FIXED);
    if (view->profile->runs->len > 1)
        table_add_column(table, &columns[COLUMN_RUN], TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_TID], TABLE_OPTIONAL);
    if (has_via)
        table_add_column(table, &(struct column){"", "VIA", COLUMN_TEXT, AT(via), NULL},
                         TABLE_FUNCTION);
    table_add_column(table, &slow_columns[SLOW_CAUSE], TABLE_FUNCTION);
    if (has_waits)
        table_add_column(table, &slow_columns[SLOW_REASON], TABLE_FUNCTION);
    for (guint i = 0; i < entries->len; i++) {
        const struct slow_entry *entry = entries->pdata[i];
        struct slow_row row = slow_row_of(view->profile, entry);
        row.via = via_of(entry, labels);
        row.cause = entry->cause == PROFILE_NONE ? "-" : labels[entry->cause];
        g_autofree char *wait =
            slow_main_waits(entry)
                ? wait_words_in_brief(view->profile, waits_row_at(entry->waits, 0))
                : NULL;
        row.reason = wait ?: "";
        table_add_row(table, &row, TERMINAL_PLAIN);
    }
    table_finish(table);
}

static void print_callers(const struct view *view, const struct slow_entry *entry,
                          char *const *labels)
{
    struct terminal terminal = terminal_of(view->out);
    g_autoptr(GArray) stack = slow_stack_of(view->profile, entry);
    g_autoptr(GString) line = g_string_new("The slowest");
    for (guint shown = 1; shown < stack->len && shown <= CALLERS_SHOWN; shown++) {
        uint32_t caller = g_array_index(stack, uint32_t, stack->len - 1 - shown);
        g_autofree char *name = names_shorten(labels[caller], WIDEST_CALLER);
        g_string_append_printf(line, "%s%s", shown > 1 ? " < " : ", called from ", name);
    }
    g_string_append(line, stack->len > CALLERS_SHOWN + 1 ? " < ..." : "");
    g_string_append(line, entry->frames->len ? ":"
                          : stack->len > 1   ? ", has no samples."
                                             : " has no samples.");
    terminal_wrap(&terminal, TERMINAL_PLAIN, 0, line->str);
}

/* Of callees that are equally long, a caller comes first. So no callee is drawn without its caller.
 */
static bool is_drawn(const struct slow_entry *entry, guint index)
{
    int64_t wall_ns = slow_frame_at(entry, index)->wall_ns;
    guint rank = 0;
    for (guint i = entry->path_length; i < entry->frames->len; i++)
        rank += slow_frame_at(entry, i)->wall_ns + (i < index) > wall_ns;
    return index < entry->path_length ||
           (rank < SIDE_FRAMES && wall_ns >= entry->call->wall_ns / SLOW_SMALLEST_SHARE);
}

static void print_frames(const struct view *view, const struct slow_entry *entry,
                         char *const *labels)
{
    struct table *table = view_table(view);
    table_omit_legend(table);
    table_add_column(table, &slow_columns[SLOW_WALL], TABLE_ESTIMABLE);
    table_add_column(table, &(struct column){"", "%", COLUMN_PERCENT, AT(share), NULL},
                     TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_NAME], TABLE_FUNCTION | TABLE_BRANCHED);
    for (guint i = 0; i < entry->frames->len; i++) {
        const struct slow_frame *frame = slow_frame_at(entry, i);
        g_autofree char *name =
            g_strdup_printf("%*s%s%s", (int)MIN(MAX(frame->depth, 1) - 1, MAX_INDENT) * 2, "",
                            i ? "`-" : "", labels[frame->function]);
        struct slow_row row = {{.name = name, .estimated = i || entry->call->estimated},
                               frame->wall_ns,
                               .share = units_share(frame->wall_ns, entry->call->wall_ns)};
        if (is_drawn(entry, i))
            table_add_row(table, &row, i < entry->path_length ? TERMINAL_PLAIN : TERMINAL_DIM);
    }
    table_finish(table);
}

static void print_waits(const struct view *view, const struct slow_entry *entry)
{
    struct terminal terminal = terminal_of(view->out);
    for (guint i = 0; i < slow_main_waits(entry); i++) {
        g_autofree char *words = wait_words_of_row(view->profile, waits_row_at(entry->waits, i));
        terminal_wrap(&terminal, TERMINAL_PLAIN, 0, words);
    }
}

static int64_t excess_of(const struct section *section)
{
    const struct slow_entry *slowest = section->entries->pdata[0];
    return slowest->call->wall_ns - section->row->p50_ns;
}

/* The program's own functions come first, by how far their slowest call is from their usual one. */
static int compare_sections(const void *a, const void *b)
{
    const struct section *left = a, *right = b;
    if (left->is_own != right->is_own)
        return right->is_own - left->is_own;
    return (excess_of(left) < excess_of(right)) - (excess_of(left) > excess_of(right));
}

static void clear_section(void *section)
{
    g_ptr_array_unref(((struct section *)section)->entries);
}

static GArray *make_sections(const struct view *view, const struct metrics *metrics,
                             const GPtrArray *entries)
{
    g_autofree bool *own = ownership_of_functions(view->profile);
    g_autofree GPtrArray **calls = g_new0(GPtrArray *, view->profile->functions->len + 1);
    /* Where most of a function's calls are echoes, the rest are of calls that were not kept. */
    g_autofree int *echoes = g_new0(int, view->profile->functions->len + 1);
    for (guint i = 0; i < entries->len; i++) {
        const struct slow_entry *entry = entries->pdata[i];
        echoes[entry->function] += entry->is_echo ? 1 : -1;
    }
    for (guint i = 0; i < entries->len; i++) {
        struct slow_entry *entry = entries->pdata[i];
        GPtrArray **list = &calls[entry->function];
        if (!view->functions && (entry->is_echo || echoes[entry->function] > 0 ||
                                 (*list && (*list)->len == USUAL_CALLS)))
            continue;
        *list = *list ?: g_ptr_array_new();
        g_ptr_array_add(*list, entry);
    }
    GArray *sections = g_array_new(FALSE, FALSE, sizeof(struct section));
    g_array_set_clear_func(sections, clear_section);
    for (guint i = 0; i < metrics->rows->len; i++) {
        const struct metrics_row *row = metrics_row_at(metrics, i);
        struct section section = {row, calls[row->function], own[row->function]};
        if (section.entries)
            g_array_append_val(sections, section);
    }
    g_array_sort(sections, compare_sections);
    return sections;
}

static void print_text(const struct view *view, const GPtrArray *entries)
{
    struct terminal terminal = terminal_of(view->out);
    g_auto(GStrv) labels = labels_new(view->profile);
    g_autoptr(metrics_t) metrics = metrics_new(view->profile, METRICS_BY_FUNCTION, NULL);
    g_autoptr(GArray) sections = make_sections(view, metrics, entries);
    guint shown = MIN(sections->len, view_limit(view, USUAL_FUNCTIONS));
    for (guint i = 0; i < shown; i++) {
        const struct section *section = &g_array_index(sections, struct section, i);
        const struct slow_entry *slowest = section->entries->pdata[0];
        print_title(&terminal, section->row, labels[section->row->function]);
        print_calls(view, section->entries, labels);
        print_callers(view, slowest, labels);
        if (slowest->frames->len)
            print_frames(view, slowest, labels);
        print_waits(view, slowest);
        fputc('\n', view->out);
    }
    terminal_wrap(&terminal, shown ? TERMINAL_DIM : TERMINAL_PLAIN, 0,
                  shown ? "~ estimated from samples"
                        : "No slow call was kept. calltime keeps calls of about 1 ms or more, and "
                          "shorter ones of the functions that record --watch names. An older "
                          "calltime kept none.");
    view_print_omitted(view, sections->len - shown, "function");
}

void view_slow(const struct view *view)
{
    g_autoptr(GArray) all = slow_entries_new(view->profile);
    g_autoptr(GPtrArray) entries = g_ptr_array_new();
    guint limit = view->format == TABLE_TEXT ? G_MAXUINT : view_limit(view, 0);
    for (guint i = 0; i < all->len && entries->len < limit; i++) {
        struct slow_entry *entry = slow_entry_at(all, i);
        if ((view->functions ? view->functions[entry->function] : !entry->spans_thread) &&
            (!view->threads || view->threads[entry->thread]))
            g_ptr_array_add(entries, entry);
    }
    if (view->format == TABLE_TEXT)
        print_text(view, entries);
    else
        (view->format == TABLE_CSV ? slow_rows_print_csv : slow_rows_print_json)(view, entries);
    view_print_idle(view);
}
