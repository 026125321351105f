#include "views/text/slow_rows.h"

#include "views/json_text.h"

#define AT(field) offsetof(struct slow_row, field)

const struct column slow_columns[] = {
    [SLOW_WALL] = {"wall_ns", "WALL", COLUMN_TIME, AT(wall_ns), NULL},
    [SLOW_CPU] = {"cpu_ns", "CPU", COLUMN_TIME, AT(cpu_ns), NULL},
    [SLOW_BLOCKED] = {"blocked_ns", "BLOCKED", COLUMN_TIME, AT(blocked_ns), NULL},
    [SLOW_GC] = {"gc_ns", "GC", COLUMN_TIME, AT(gc_ns), NULL},
    [SLOW_STOPPED] = {"stopped_ns", "PLUS GC PAUSE", COLUMN_TIME, AT(stopped_ns), NULL},
    [SLOW_START] = {"start_ns", "BEGAN AT", COLUMN_TIME, AT(start_ns), NULL},
    [SLOW_CAUSE] = {"cause", "CAUSE", COLUMN_TEXT, AT(cause), NULL},
    [SLOW_WAIT] = {"wait_ns", "", COLUMN_TIME, AT(wait_ns), NULL},
    [SLOW_REASON] = {"wait_reason", "WAIT", COLUMN_TEXT, AT(reason), NULL},
    [SLOW_OBJECT] = {"wait_object", "", COLUMN_TEXT, AT(object), NULL},
    [SLOW_HOLDER] = {"wait_holder", "", COLUMN_TEXT, AT(holder), NULL},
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

struct slow_row slow_row_of(const struct profile *profile, const struct slow_entry *entry)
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

void slow_rows_print_csv(const struct view *view, const GPtrArray *entries)
{
    struct table *table = view_table(view);
    for (size_t i = 0; i < G_N_ELEMENTS(shared_columns); i++)
        table_add_column(table, &columns[shared_columns[i]], TABLE_FIXED);
    for (size_t i = 0; i < G_N_ELEMENTS(slow_columns); i++)
        table_add_column(table, &slow_columns[i], TABLE_FIXED);
    for (guint i = 0; i < entries->len; i++) {
        struct slow_row row = slow_row_of(view->profile, entries->pdata[i]);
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

void slow_rows_print_json(const struct view *view, const GPtrArray *entries)
{
    for (guint i = 0; i < entries->len; i++) {
        const struct slow_entry *entry = entries->pdata[i];
        struct slow_row row = slow_row_of(view->profile, entry);
        json_t *object = json_object(), *tree = json_array();
        for (size_t j = 0; j < G_N_ELEMENTS(shared_columns); j++)
            set_column(object, &columns[shared_columns[j]], &row);
        for (size_t j = 0; j < SLOW_SCALARS; j++)
            set_column(object, &slow_columns[j], &row);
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
