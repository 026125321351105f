#include "views/html/data.h"

#include "profile/listings/text.h"
#include "profile/scope.h"
#include "profile/startup.h"
#include "segment/histogram.h"
#include "views/html/json.h"
#include "views/html/totals.h"
#include "views/labels.h"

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

static void add_runs(json_t *summary, const struct profile *profile)
{
    json_t *runs = html_add_list(summary, "runs");
    for (guint i = 0; i < profile->runs->len; i++)
        json_array_append_new(runs, run_json(profile_run_at(profile, i)));

    g_autofree char *contents = listings_text_describe(profile->listings);
    json_object_set_new(summary, "contents", json_string(contents));

    json_t *notes = html_add_list(summary, "notes");
    for (guint i = 0; i < profile->notes->len; i++)
        json_array_append_new(notes, html_text(profile_note_at(profile, i)->text));

    json_t *processes = html_add_list(summary, "processes");
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct profile_process *process = profile_process_at(profile, i);
        json_array_append_new(processes, json_pack("{so so so}", "pid", html_number(process->pid),
                                                   "name", html_text(process->name), "runtime",
                                                   html_text(process->runtime)));
    }
}

static void add_threads(json_t *summary, const struct html_report *report)
{
    const struct profile *profile = report->profile;
    g_autofree struct metrics_time *times = g_new0(struct metrics_time, profile->threads->len);
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        struct metrics_time time = metrics_time_of(context);
        metrics_time_add(&times[context->thread], &time);
    }
    json_t *threads = html_add_list(summary, "threads");
    for (guint i = 0; i < profile->threads->len; i++) {
        const struct profile_thread *thread = profile_thread_at(profile, i);
        json_t *object =
            json_pack("{so so so so sb}", "process", html_index(thread->process), "tid",
                      html_number(thread->tid), "name", html_text(thread->name), "count",
                      html_number(thread->count), "idle", !report->idle->busy[i]);
        json_array_append_new(threads, html_with_time(object, &times[i]));
    }
}

static void add_modules(json_t *summary, const struct profile *profile)
{
    g_autoptr(GHashTable) labels = labels_of_modules(profile);
    json_t *modules = html_add_list(summary, "modules");
    for (guint i = 0; i < profile->modules->len; i++) {
        const char *path = profile_module_at(profile, i)->path;
        json_array_append_new(modules, json_pack("{so so}", "path", html_text(path), "label",
                                                 html_text(g_hash_table_lookup(labels, path))));
    }
}

static json_t *narrowing_json(const struct html_report *report)
{
    if (!report->narrow)
        return json_null();
    uint32_t other_code = 0;
    while (!g_str_equal(profile_function_at(report->narrow, other_code)->name, SCOPE_OTHER_CODE))
        other_code++;
    return json_pack("{so sb so}", "modules", html_text(report->options->modules), "first",
                     report->options->kept != NULL, "other_code", html_index(other_code));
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
    json_t *libraries = html_add_list(object, "libraries");
    for (guint i = 0; i < startup->libraries->len; i++) {
        const struct startup_library *library =
            &g_array_index(startup->libraries, struct startup_library, i);
        json_t *entry = initializer_json(library->function, library->calls, &library->time);
        json_t *constructors = html_add_list(entry, "constructors");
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

void html_data_write_summary(const struct html_report *report, FILE *out)
{
    json_t *summary = json_pack("{si so so so}", "functions_per_block", HTML_FUNCTIONS_PER_BLOCK,
                                "startup", startup_json(report->profile), "narrowing",
                                narrowing_json(report), "columns", html_totals_columns());
    json_object_set_new(summary, "has_listings", json_boolean(report->profile->listings));
    json_object_set_new(summary, "has_changes", json_boolean(report->options->comparison));
    const struct html_inlining *inlining = report->options->inlining;
    json_object_set_new(summary, "first_inlined",
                        html_index(inlining ? inlining->first_function : PROFILE_NONE));
    add_runs(summary, report->profile);
    add_threads(summary, report);
    add_modules(summary, html_report_catalog(report));
    json_t *starts = html_add_list(summary, "bucket_starts");
    for (unsigned bucket = 0; bucket <= HISTOGRAM_BUCKETS; bucket++)
        json_array_append_new(starts, json_integer(histogram_bucket_start(bucket)));
    html_write_block(out, summary, "summary");
}

void html_data_write_functions(const struct html_report *report, FILE *out)
{
    const struct profile *profile = report->profile, *catalog = html_report_catalog(report);
    g_auto(GStrv) labels = labels_new(catalog);
    json_t *list = json_pack("{s[]}", "name");
    for (uint32_t i = 0; i < catalog->functions->len; i++) {
        bool added = i >= profile->functions->len;
        const struct profile_function *function = profile_function_at(added ? catalog : profile, i);
        const struct listings_function *listing =
            !added && report->listed[i] ? listings_find_function(profile->listings, i) : NULL;
        html_append_name(list, labels[i]);
        html_append(list, "type", json_string(profile_type_name(function->type)));
        html_append(list, "module", html_index(function->module));
        html_append(list, "kept", json_boolean(!added && report->kept[i]));
        html_append(list, "refusal", html_text(function->refusal));
        html_append(list, "has_code", json_boolean(listing && listing->parts->len > 0));
        html_append(list, "has_source", json_boolean(listing && listing->file != PROFILE_NONE));
    }
    html_write_block(out, list, "functions");
}

static void append_number(GString *text, int64_t number)
{
    char digits[24], *start = digits + sizeof digits;
    *--start = ',';
    uint64_t rest = MAX(number, 0);
    do
        *--start = (char)('0' + rest % 10);
    while (rest /= 10);
    g_string_append_len(text, start, digits + sizeof digits - start);
}

/* This is written as text, since a value apiece for millions of numbers would take seconds. */
void html_data_write_contexts(const struct html_report *report, FILE *out)
{
    static const char *const fields[] = {"up",      "thread",     "function",    "calls",
                                         "wall_ns", "off_cpu_ns", "suspended_ns"};
    const struct profile *profile = report->profile;
    g_autoptr(GString) text = g_string_new(NULL);
    for (size_t field = 0; field < G_N_ELEMENTS(fields); field++) {
        g_string_append_printf(text, "%s\"%s\":[", field ? "," : "{", fields[field]);
        for (guint i = 0; i < profile->contexts->len; i++) {
            const struct profile_context *context = profile_context_at(profile, i);
            struct metrics_time time = metrics_time_of(context);
            int64_t values[] = {context->parent == PROFILE_NONE ? 0 : i - context->parent,
                                context->thread,
                                context->function,
                                context->calls,
                                time.wall_ns,
                                time.wall_ns - time.cpu_ns,
                                context->suspended_ns};
            append_number(text, values[field]);
        }
        g_string_append_c(g_string_truncate(text, text->len - (profile->contexts->len > 0)), ']');
    }
    html_write_text_block(out, g_string_append_c(text, '}')->str, "contexts");
}
