#include "views/html/data.h"

#include "profile/listings_text.h"
#include "profile/startup.h"
#include "segment/histogram.h"
#include "views/columns.h"
#include "views/labels.h"

/* The numbers of the function table, in its order. */
static const enum column_id table_columns[] = {
    COLUMN_CALLS,     COLUMN_WALL_EXCL, COLUMN_WALL_INCL, COLUMN_CPU_EXCL,     COLUMN_CPU_INCL,
    COLUMN_USER_EXCL, COLUMN_USER_INCL, COLUMN_SYS_EXCL,  COLUMN_SYS_INCL,     COLUMN_P50,
    COLUMN_P90,       COLUMN_P99,       COLUMN_MAX,       COLUMN_INSTRUCTIONS,
};

static json_t *run_json(const struct profile_run *run)
{
    json_t *object = json_object();
#define SET(field, convert) json_object_set_new(object, #field, convert(run->field))
    SET(command, html_text);
    SET(directory, html_text);
    SET(host, html_text);
    SET(kernel, html_text);
    SET(cpu_model, html_text);
    SET(calltime_version, html_text);
    SET(options, html_text);
    SET(cpu_count, html_number);
    SET(started_unix_ns, html_number);
    SET(elapsed_ns, html_number);
    SET(user_ns, html_number);
    SET(sys_ns, html_number);
    SET(max_rss_bytes, html_number);
    SET(minor_faults, html_number);
    SET(major_faults, html_number);
    SET(voluntary_switches, html_number);
    SET(involuntary_switches, html_number);
    SET(overhead_ns, html_number);
    SET(exit_status, html_number);
#undef SET
    return object;
}

/* Makes `key` a new array in `object`, which owns it. */
static json_t *add_list(json_t *object, const char *key)
{
    json_t *list = json_array();
    json_object_set_new(object, key, list);
    return list;
}

static void add_runs(json_t *summary, const struct profile *profile)
{
    json_t *runs = add_list(summary, "runs");
    for (guint i = 0; i < profile->runs->len; i++)
        json_array_append_new(runs, run_json(profile_run_at(profile, i)));

    g_autofree char *contents = listings_text_describe(profile->listings);
    json_object_set_new(summary, "contents", json_string(contents));

    json_t *notes = add_list(summary, "notes");
    for (guint i = 0; i < profile->notes->len; i++)
        json_array_append_new(notes, html_text(profile_note_at(profile, i)->text));

    json_t *processes = add_list(summary, "processes");
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct profile_process *process = profile_process_at(profile, i);
        json_array_append_new(processes, json_pack("{so so so}", "pid", html_number(process->pid),
                                                   "name", html_text(process->name), "runtime",
                                                   html_text(process->runtime)));
    }
}

/* The page refers to threads and modules by index, and rows of metrics do not keep those. */
static void add_threads_and_modules(json_t *summary, const struct profile *profile)
{
    g_autofree struct metrics_time *by_thread = g_new0(struct metrics_time, profile->threads->len);
    g_autofree struct metrics_time *by_module = g_new0(struct metrics_time, profile->modules->len);
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        struct metrics_time time = metrics_time_of(context);
        metrics_time_add(&by_thread[context->thread], &time);
        metrics_time_add(&by_module[profile_function_at(profile, context->function)->module],
                         &time);
    }

    json_t *threads = add_list(summary, "threads");
    for (guint i = 0; i < profile->threads->len; i++) {
        const struct profile_thread *thread = profile_thread_at(profile, i);
        json_t *object = json_pack("{so so so so}", "process", html_index(thread->process), "tid",
                                   html_number(thread->tid), "name", html_text(thread->name),
                                   "count", html_number(thread->count));
        json_array_append_new(threads, html_with_time(object, &by_thread[i]));
    }

    json_t *modules = add_list(summary, "modules");
    for (guint i = 0; i < profile->modules->len; i++) {
        json_t *object = json_pack("{so}", "path", html_text(profile_module_at(profile, i)->path));
        json_array_append_new(modules, html_with_time(object, &by_module[i]));
    }
}

static json_t *initializer_json(uint32_t function, int64_t calls, const struct metrics_time *time)
{
    return html_with_time(
        json_pack("{so so}", "function", html_index(function), "calls", html_number(calls)), time);
}

static json_t *startup_json(const struct profile *profile)
{
    g_autoptr(startup_t) startup = startup_new(profile, NULL);
    json_t *object = json_pack(
        "{so so so}", "total", html_with_time(json_object(), &startup->total), "before_main_ns",
        html_number(startup->before_main_ns), "process_count", html_number(startup->process_count));
    json_t *libraries = add_list(object, "libraries");
    for (guint i = 0; i < startup->libraries->len; i++) {
        const struct startup_library *library =
            &g_array_index(startup->libraries, struct startup_library, i);
        json_t *entry = initializer_json(library->function, library->calls, &library->time);
        json_t *constructors = add_list(entry, "constructors");
        for (guint j = 0; j < library->constructors->len; j++) {
            const struct startup_constructor *each =
                &g_array_index(library->constructors, struct startup_constructor, j);
            json_array_append_new(constructors,
                                  initializer_json(each->function, each->calls, &each->time));
        }
        json_array_append_new(libraries, entry);
    }
    return object;
}

static void add_columns(json_t *summary, const struct metrics_row *total_row)
{
    json_t *list = add_list(summary, "columns");
    json_t *total = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(table_columns); i++) {
        const struct column *column = &columns[table_columns[i]];
        const char *kind = column->kind == COLUMN_TIME ? "time" : "count";
        json_array_append_new(list, json_pack("{ss ss ss ss}", "key", column->key, "title",
                                              column->title, "kind", kind, "help", column->help));
        json_object_set_new(total, column->key, html_number(column_number(column, total_row)));
    }
    json_object_set_new(summary, "total", total);
}

json_t *html_data_summary(const struct profile *profile, const struct metrics *metrics)
{
    json_t *summary = json_pack("{si so}", "functions_per_block", HTML_FUNCTIONS_PER_BLOCK,
                                "startup", startup_json(profile));
    add_runs(summary, profile);
    add_threads_and_modules(summary, profile);
    add_columns(summary, &metrics->total);
    json_t *starts = add_list(summary, "bucket_starts");
    for (unsigned bucket = 0; bucket <= HISTOGRAM_BUCKETS; bucket++)
        json_array_append_new(starts, json_integer(histogram_bucket_start(bucket)));
    return summary;
}

static void append_identity(json_t *list, const struct profile *profile, uint32_t index,
                            const struct metrics_row *row)
{
    const struct profile_function *function = profile_function_at(profile, index);
    const struct listings_function *kept = listings_find_function(profile->listings, index);
    html_append(list, "type", html_text(row->type));
    html_append(list, "module", html_index(function->module));
    html_append(list, "estimated", json_boolean(row->estimated));
    html_append(list, "refusal", html_text(function->refusal));
    html_append(list, "has_code", json_boolean(kept && kept->parts->len > 0));
    html_append(list, "has_source", json_boolean(kept && kept->file != PROFILE_NONE));
}

json_t *html_data_functions(const struct profile *profile, const struct metrics *metrics)
{
    g_autofree const struct metrics_row **measured =
        g_new0(const struct metrics_row *, profile->functions->len);
    for (guint i = 0; i < metrics->rows->len; i++)
        measured[metrics_row_at(metrics, i)->function] = metrics_row_at(metrics, i);

    g_auto(GStrv) labels = labels_new(profile);
    json_t *numbers = json_object();
    for (size_t i = 0; i < G_N_ELEMENTS(table_columns); i++)
        add_list(numbers, columns[table_columns[i]].key);
    json_t *list = json_pack("{s[] so}", "name", "metrics", numbers);

    for (uint32_t index = 0; index < profile->functions->len; index++) {
        bool ran = measured[index] != NULL;
        struct metrics_row row = ran ? *measured[index] : metrics_blank_row(profile, index);
        html_append(list, "name", html_text(labels[index]));
        append_identity(list, profile, index, &row);
        html_append(list, "ran", json_boolean(ran));
        for (size_t i = 0; i < G_N_ELEMENTS(table_columns); i++) {
            const struct column *column = &columns[table_columns[i]];
            html_append(numbers, column->key,
                        ran ? html_number(column_number(column, &row)) : json_null());
        }
    }
    return list;
}

json_t *html_data_contexts(const struct profile *profile)
{
    json_t *list = json_pack("{s[] s[]}", "parent", "function");
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        struct metrics_time time = metrics_time_of(context);
        html_append(list, "parent", html_index(context->parent));
        html_append(list, "thread", html_index(context->thread));
        html_append(list, "function", html_index(context->function));
        html_append(list, "calls", html_number(context->calls));
        html_append(list, "wall_ns", json_integer(time.wall_ns));
        html_append(list, "cpu_ns", json_integer(time.cpu_ns));
    }
    return list;
}
