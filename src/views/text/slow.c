/* The slowest single calls: every one as CSV or JSON, and in text those of each function in turn.
 */
#include "profile/slow.h"
#include "profile/ownership.h"
#include "views/labels.h"
#include "views/names.h"
#include "views/units.h"
#include "views/view.h"
#include "views/wait_words.h"

#include <jansson.h>

enum {
    USUAL_FUNCTIONS = 5,
    USUAL_CALLS = 3, /* of each, unless it was asked for by name */
    CALLERS_SHOWN = 4,
    WIDEST_CALLER = 40,
    SIDE_FRAMES = 10, /* so many callees are drawn beside those that had most of the call's time */
    MAX_INDENT = 16
};

struct slow_row {
    struct metrics_row metrics;
    int64_t wall_ns, cpu_ns, blocked_ns, gc_ns, stopped_ns, start_ns;
    const char *via, *cause, *stack, *path;
    int64_t wait_ns; /* of the longest wait, as are the next three */
    const char *reason, *object, *holder;
    double share;
};

#define AT(field) offsetof(struct slow_row, field)

enum {
    WALL,
    CPU,
    BLOCKED,
    GC,
    STOPPED,
    START,
    CAUSE,
    WAIT,
    REASON,
    OBJECT,
    HOLDER,
    SCALARS
};

static const struct column call_columns[] = {
    [WALL] = {"wall_ns", "WALL", COLUMN_TIME, AT(wall_ns), NULL},
    [CPU] = {"cpu_ns", "CPU", COLUMN_TIME, AT(cpu_ns), NULL},
    [BLOCKED] = {"blocked_ns", "BLOCKED", COLUMN_TIME, AT(blocked_ns), NULL},
    [GC] = {"gc_ns", "GC", COLUMN_TIME, AT(gc_ns), NULL},
    [STOPPED] = {"stopped_ns", "PLUS GC PAUSE", COLUMN_TIME, AT(stopped_ns), NULL},
    [START] = {"start_ns", "BEGAN AT", COLUMN_TIME, AT(start_ns), NULL},
    [CAUSE] = {"cause", "CAUSE", COLUMN_TEXT, AT(cause), NULL},
    [WAIT] = {"wait_ns", "", COLUMN_TIME, AT(wait_ns), NULL},
    [REASON] = {"wait_reason", "WAIT", COLUMN_TEXT, AT(reason), NULL},
    [OBJECT] = {"wait_object", "", COLUMN_TEXT, AT(object), NULL},
    [HOLDER] = {"wait_holder", "", COLUMN_TEXT, AT(holder), NULL},
    /* JSON has arrays in place of these. */
    {"stack", "", COLUMN_TEXT, AT(stack), NULL},
    {"path", "", COLUMN_TEXT, AT(path), NULL},
};

static const enum column_id shared_columns[] = {
    COLUMN_TYPE, COLUMN_MODULE, COLUMN_NAME, COLUMN_RUN, COLUMN_PID, COLUMN_TID, COLUMN_ESTIMATED};

static const char *name_of(const struct profile *profile, uint32_t function)
{
    return function == PROFILE_NONE ? NULL : profile_function_at(profile, function)->name;
}

static struct slow_row make_row(const struct profile *profile, const struct slow_entry *entry)
{
    const struct profile_slow_call *call = entry->call;
    const struct profile_thread *thread = profile_thread_at(profile, entry->thread);
    struct slow_row row = {
        .metrics = metrics_blank_row(profile, entry->function),
        .wall_ns = call->wall_ns,
        .cpu_ns = call->cpu_ns,
        .blocked_ns = call->cpu_ns < 0 ? PROFILE_UNKNOWN : call->wall_ns - call->cpu_ns,
        .gc_ns = entry->gc_ns,
        .stopped_ns = call->stopped_ns,
        .start_ns = call->start_ns,
        .cause = name_of(profile, entry->cause),
        .wait_ns = PROFILE_UNKNOWN,
    };
    if (entry->waits->len) {
        const struct waits_row *wait = waits_row_at(entry->waits, 0);
        row.wait_ns = wait->wait_ns;
        row.reason = wait->reason;
        row.object = wait->object;
        row.holder = wait->holder;
    }
    row.metrics.estimated = call->estimated;
    row.metrics.run = profile_run_of_thread(profile, entry->thread);
    row.metrics.pid = profile_process_at(profile, thread->process)->pid;
    row.metrics.tid = thread->tid;
    return row;
}

/* The names of the call's stack, or of the callees that had most of its time. It ends with NULL. */
static GPtrArray *names_of(const struct profile *profile, const struct slow_entry *entry,
                           bool is_stack)
{
    GPtrArray *names = g_ptr_array_new();
    g_autoptr(GArray) stack = is_stack ? slow_stack_of(profile, entry) : NULL;
    for (guint i = 0; i < (stack ? stack->len : entry->path_length); i++)
        g_ptr_array_add(names, (char *)name_of(profile, stack ? g_array_index(stack, uint32_t, i)
                                                              : slow_frame_at(entry, i)->function));
    g_ptr_array_add(names, NULL);
    return names;
}

static void print_csv(const struct view *view, const GPtrArray *entries)
{
    struct table *table = view_table(view);
    for (size_t i = 0; i < G_N_ELEMENTS(shared_columns); i++)
        table_add_column(table, &columns[shared_columns[i]], TABLE_FIXED);
    for (size_t i = 0; i < G_N_ELEMENTS(call_columns); i++)
        table_add_column(table, &call_columns[i], TABLE_FIXED);
    for (guint i = 0; i < entries->len; i++) {
        struct slow_row row = make_row(view->profile, entries->pdata[i]);
        g_autoptr(GPtrArray) callers = names_of(view->profile, entries->pdata[i], true);
        g_autoptr(GPtrArray) callees = names_of(view->profile, entries->pdata[i], false);
        g_autofree char *stack = g_strjoinv(";", (char **)callers->pdata);
        g_autofree char *path = g_strjoinv(";", (char **)callees->pdata);
        row.stack = stack;
        row.path = path;
        table_add_row(table, &row, TERMINAL_PLAIN);
    }
    table_finish(table);
}

static json_t *json_text(const char *text)
{
    g_autofree char *valid = text ? g_utf8_make_valid(text, -1) : NULL;
    return valid ? json_string_nocheck(valid) : json_null();
}

static void set_column(json_t *object, const struct column *column, const struct slow_row *row)
{
    int64_t number = column_is_text(column) ? 0 : column_number(column, row);
    json_object_set_new(object, column->key,
                        column_is_text(column) ? json_text(column_text(column, row))
                        : number < 0           ? json_null()
                                               : json_integer(number));
}

static json_t *json_names(const struct profile *profile, const struct slow_entry *entry,
                          bool is_stack)
{
    g_autoptr(GPtrArray) names = names_of(profile, entry, is_stack);
    json_t *array = json_array();
    for (guint i = 0; i + 1 < names->len; i++)
        json_array_append_new(array, json_text(names->pdata[i]));
    return array;
}

static json_t *json_waits(const struct slow_entry *entry)
{
    json_t *array = json_array();
    for (guint i = 0; i < entry->waits->len; i++) {
        const struct waits_row *wait = waits_row_at(entry->waits, i);
        json_array_append_new(
            array, json_pack("{sosososososI}", "reason", json_text(wait->reason), "object",
                             json_text(wait->object), "holder", json_text(wait->holder),
                             "holder_activity", json_text(wait->holder_activity), "syscall",
                             json_text(wait->syscall), "wait_ns", (json_int_t)wait->wait_ns));
    }
    return array;
}

static void print_json(const struct view *view, const GPtrArray *entries)
{
    for (guint i = 0; i < entries->len; i++) {
        const struct slow_entry *entry = entries->pdata[i];
        struct slow_row row = make_row(view->profile, entry);
        json_t *object = json_object(), *tree = json_array();
        for (size_t j = 0; j < G_N_ELEMENTS(shared_columns); j++)
            set_column(object, &columns[shared_columns[j]], &row);
        for (size_t j = 0; j < SCALARS; j++)
            set_column(object, &call_columns[j], &row);
        json_object_set_new(object, "stack", json_names(view->profile, entry, true));
        json_object_set_new(object, "path", json_names(view->profile, entry, false));
        for (guint j = 0; j < entry->frames->len; j++) {
            const struct slow_frame *frame = slow_frame_at(entry, j);
            json_array_append_new(
                tree, json_pack("{sosIsI}", "name",
                                json_text(name_of(view->profile, frame->function)), "depth",
                                (json_int_t)frame->depth, "wall_ns", (json_int_t)frame->wall_ns));
        }
        json_object_set_new(object, "tree", tree);
        json_object_set_new(object, "waits", json_waits(entry));
        fputs(i ? ",\n" : "[\n", view->out);
        json_dumpf(object, view->out, JSON_ENSURE_ASCII);
        json_decref(object);
    }
    fputs(entries->len ? "\n]\n" : "[]\n", view->out);
}

/* The calls of one function, in text. */
struct section {
    const struct metrics_row *row;
    GPtrArray *entries;
    bool is_own;
};

static void print_title(const struct terminal *terminal, const struct metrics_row *row,
                        const char *label)
{
    g_autofree char *escaped = terminal_escape(label);
    g_autofree char *name = names_shorten(escaped, terminal->width ?: INT_MAX);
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
    table_add_column(table, &call_columns[WALL], TABLE_ESTIMABLE);
    table_add_column(table, &call_columns[CPU], TABLE_ESTIMABLE | TABLE_SPARE);
    table_add_column(table, &call_columns[BLOCKED], TABLE_OPTIONAL);
    if (has_gc)
        table_add_column(table, &call_columns[GC], TABLE_OPTIONAL);
    if (has_stops)
        table_add_column(table, &call_columns[STOPPED], TABLE_OPTIONAL);
    table_add_column(table, &call_columns[START], TABLE_FIXED);
    if (view->profile->runs->len > 1)
        table_add_column(table, &columns[COLUMN_RUN], TABLE_FIXED);
    table_add_column(table, &columns[COLUMN_TID], TABLE_OPTIONAL);
    if (has_via)
        table_add_column(table, &(struct column){"", "VIA", COLUMN_TEXT, AT(via), NULL},
                         TABLE_FUNCTION);
    table_add_column(table, &call_columns[CAUSE], TABLE_FUNCTION);
    if (has_waits)
        table_add_column(table, &call_columns[REASON], TABLE_FUNCTION);
    for (guint i = 0; i < entries->len; i++) {
        const struct slow_entry *entry = entries->pdata[i];
        struct slow_row row = make_row(view->profile, entry);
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
        g_autofree char *escaped =
            terminal_escape(labels[g_array_index(stack, uint32_t, stack->len - 1 - shown)]);
        g_autofree char *name = names_shorten(escaped, WIDEST_CALLER);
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
    table_add_column(table, &call_columns[WALL], TABLE_ESTIMABLE);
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
        g_autofree char *escaped = terminal_escape(words);
        terminal_wrap(&terminal, TERMINAL_PLAIN, 0, escaped);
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
        (view->format == TABLE_CSV ? print_csv : print_json)(view, entries);
    view_print_idle(view);
}
