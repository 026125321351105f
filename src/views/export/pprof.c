/*
 * pprof: a gzipped protocol buffer. Messages that follow each other are read as one, with their
 * lists joined, so each item is written as a profile of its own and none is kept in memory.
 * Function, location and mapping ids are the profile's indexes plus one.
 */
#include "profile/waits.h"
#include "views/export/export.h"
#include "views/pprof.pb-c.h"

#include <inttypes.h>
#include <string.h>
#include <zlib.h>

enum {
    GZIP_WINDOW = MAX_WBITS + 16,
    MEMORY_LEVEL = 8
};

struct writer {
    const struct view *view;
    z_stream gzip;
    GHashTable *strings; /* to their indexes */
    bool has_waits;
    char *const *extra_labels;
};

static void compress_bytes(struct writer *writer, uint8_t *bytes, size_t size, int flush)
{
    uint8_t packed[1 << 14];
    writer->gzip.next_in = bytes;
    writer->gzip.avail_in = size;
    do {
        writer->gzip.next_out = packed;
        writer->gzip.avail_out = sizeof packed;
        deflate(&writer->gzip, flush);
        fwrite(packed, 1, sizeof packed - writer->gzip.avail_out, writer->view->out);
    } while (writer->gzip.avail_out == 0);
}

static void write_part(struct writer *writer, Pprof__Profile part)
{
    part.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pprof__profile__descriptor);
    g_autofree uint8_t *bytes = g_malloc(pprof__profile__get_packed_size(&part));
    compress_bytes(writer, bytes, pprof__profile__pack(&part, bytes), Z_NO_FLUSH);
}

static int64_t add_string(struct writer *writer, const char *text)
{
    void *index;
    if (!g_hash_table_lookup_extended(writer->strings, text ?: "", NULL, &index)) {
        g_autofree char *escaped = terminal_escape(text ?: "");
        index = GUINT_TO_POINTER(g_hash_table_size(writer->strings));
        g_hash_table_insert(writer->strings, g_strdup(text ?: ""), index);
        write_part(writer, (Pprof__Profile){.n_strings = 1, .strings = &escaped});
    }
    return GPOINTER_TO_UINT(index);
}

static Pprof__Measure make_measure(struct writer *writer, const char *name, const char *unit)
{
    Pprof__Measure measure = PPROF__MEASURE__INIT;
    measure.name = add_string(writer, name);
    measure.unit = add_string(writer, unit);
    return measure;
}

static void write_measure(struct writer *writer, const char *name, const char *unit)
{
    Pprof__Measure measure = make_measure(writer, name, unit);
    write_part(writer,
               (Pprof__Profile){.n_measures = 1, .measures = &(Pprof__Measure *){&measure}});
}

static void write_comment(struct writer *writer, const char *text)
{
    int64_t comment = add_string(writer, text);
    write_part(writer, (Pprof__Profile){.n_comments = 1, .comments = &comment});
}

/* The measures are in the order of a sample's values. */
static void write_header(struct writer *writer)
{
    const struct profile *profile = writer->view->profile;
    write_measure(writer, "calls", "count");
    for (int kind = 0; kind < TIME_KINDS; kind++)
        if (profile_knows_time(profile, kind))
            write_measure(writer, time_descriptions[kind].name, "nanoseconds");
    if (writer->has_waits)
        write_measure(writer, "wait", "nanoseconds");
    int64_t duration_ns = 0;
    for (guint i = 0; i < profile->runs->len; i++)
        duration_ns += MAX(profile_run_at(profile, i)->elapsed_ns, 0);
    Pprof__Measure clock =
        make_measure(writer, writer->view->by_cpu ? "cpu" : "wall", "nanoseconds");
    write_part(writer,
               (Pprof__Profile){.start_ns = MAX(profile_run_at(profile, 0)->started_unix_ns, 0),
                                .duration_ns = duration_ns,
                                .period_measure = &clock,
                                .period = 1,
                                .default_measure = clock.name});
    g_autofree char *program = export_program(profile);
    write_comment(writer, program);
    for (guint i = 0; i < profile->notes->len; i++)
        write_comment(writer, profile_note_at(profile, i)->text);
}

static void write_mapping(struct writer *writer, uint32_t index, uint64_t end)
{
    const struct profile_module *module = profile_module_at(writer->view->profile, index);
    Pprof__Mapping mapping = PPROF__MAPPING__INIT;
    mapping.id = index + 1;
    mapping.end = end;
    mapping.path = add_string(writer, module->path);
    mapping.build_id = add_string(writer, module->build_id);
    mapping.has_functions = true;
    if (module->native)
        write_part(writer,
                   (Pprof__Profile){.n_mappings = 1, .mappings = &(Pprof__Mapping *){&mapping}});
}

/* Readers take the first mapping for the program itself. */
static void write_mappings(struct writer *writer)
{
    const struct profile *profile = writer->view->profile;
    g_autofree uint64_t *ends = g_new0(uint64_t, profile->modules->len);
    uint32_t program = PROFILE_NONE;
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        ends[function->module] =
            MAX(ends[function->module], function->address + MAX(function->size, 1));
        if (program == PROFILE_NONE &&
            !strstr(profile_module_name(profile_module_at(profile, function->module)), ".so"))
            program = function->module;
    }
    if (program != PROFILE_NONE)
        write_mapping(writer, program, ends[program]);
    for (guint i = 0; i < profile->modules->len; i++)
        if (i != program)
            write_mapping(writer, i, ends[i]);
}

static void write_function(struct writer *writer, uint32_t index, const char *name)
{
    const struct profile_function *from = profile_function_at(writer->view->profile, index);
    const struct profile_module *module = profile_module_at(writer->view->profile, from->module);
    Pprof__Function function = PPROF__FUNCTION__INIT;
    function.id = index + 1;
    function.name = add_string(writer, name);
    function.source = add_string(writer, from->source ?: module->native ? NULL : module->path);
    function.first_line = from->line;

    Pprof__Line line = PPROF__LINE__INIT, *lines = &line;
    line.function = function.id;
    line.number = from->line;
    Pprof__Location location = PPROF__LOCATION__INIT;
    location.id = function.id;
    location.mapping = module->native ? from->module + 1 : 0;
    location.address = module->native ? from->address : 0;
    location.n_lines = 1;
    location.lines = &lines;
    write_part(writer, (Pprof__Profile){.n_functions = 1,
                                        .functions = &(Pprof__Function *){&function},
                                        .n_locations = 1,
                                        .locations = &(Pprof__Location *){&location}});
}

static void add_label(struct writer *writer, GPtrArray *labels, const char *key, const char *text)
{
    if (!*text)
        return;
    Pprof__Label *label = g_new(Pprof__Label, 1);
    pprof__label__init(label);
    label->key = add_string(writer, key);
    label->text = add_string(writer, text);
    g_ptr_array_add(labels, label);
}

/* Ids are text too, since stores index only text labels. */
static void label_thread(struct writer *writer, GPtrArray *labels, uint32_t index,
                         char *const *extra)
{
    const struct profile *profile = writer->view->profile;
    const struct profile_thread *thread = profile_thread_at(profile, index);
    const struct profile_process *process = profile_process_at(profile, thread->process);
    g_autofree char *pid = g_strdup_printf("%" PRId64, process->pid);
    g_autofree char *tid = g_strdup_printf("%" PRId64, thread->tid);
    g_ptr_array_set_size(labels, 0);
    add_label(writer, labels, "host", profile_run_at(profile, process->run)->host);
    add_label(writer, labels, "process", process->name);
    add_label(writer, labels, "pid", pid);
    add_label(writer, labels, "thread", thread->name);
    add_label(writer, labels, "tid", tid);
    for (; extra && *extra; extra++) {
        g_auto(GStrv) parts = g_strsplit(*extra, "=", 2);
        add_label(writer, labels, parts[0], parts[1]);
    }
}

/* With a `wait_ns` that is not 0, that is the sample's only value. */
static void write_sample(struct writer *writer, uint32_t index, GPtrArray *labels, int64_t wait_ns)
{
    static const struct profile_context nothing;
    const struct profile *profile = writer->view->profile;
    const struct profile_context *context = wait_ns ? &nothing : profile_context_at(profile, index);
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    for (; index != PROFILE_NONE; index = profile_context_at(profile, index)->parent) {
        uint64_t location = profile_context_at(profile, index)->function + 1;
        g_array_append_val(stack, location);
    }
    struct metrics_time time = metrics_time_of(context);
    int64_t values[2 + TIME_KINDS] = {MAX(context->calls, 0)};
    size_t value_count = 1;
    for (int kind = 0; kind < TIME_KINDS; kind++)
        if (profile_knows_time(profile, kind))
            values[value_count++] = metrics_time_get(&time, kind);
    if (writer->has_waits)
        values[value_count++] = wait_ns;
    Pprof__Sample sample = PPROF__SAMPLE__INIT;
    sample.n_locations = stack->len;
    sample.locations = (uint64_t *)stack->data;
    sample.n_values = value_count;
    sample.values = values;
    sample.n_labels = labels->len;
    sample.labels = (Pprof__Label **)labels->pdata;
    write_part(writer, (Pprof__Profile){.n_samples = 1, .samples = &(Pprof__Sample *){&sample}});
}

/* Exports go to shared services, so they do not name the files and the peers. */
static void write_wait(void *self, const struct profile_wait *wait)
{
    struct writer *writer = self;
    uint32_t thread = profile_context_at(writer->view->profile, wait->context)->thread;
    if (writer->view->threads && !writer->view->threads[thread])
        return;
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    label_thread(writer, labels, thread, writer->extra_labels);
    add_label(writer, labels, "reason", wait->reason);
    add_label(writer, labels, "holder", wait->holder ?: "");
    write_sample(writer, wait->context, labels, wait->wait_ns);
}

static void write_samples(struct writer *writer)
{
    const struct view *view = writer->view;
    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    uint32_t labelled = PROFILE_NONE;
    for (guint i = 0; i < view->profile->contexts->len; i++) {
        uint32_t thread = profile_context_at(view->profile, i)->thread;
        if (view->threads && !view->threads[thread])
            continue;
        if (thread != labelled)
            label_thread(writer, labels, labelled = thread, writer->extra_labels);
        write_sample(writer, i, labels, 0);
    }
    if (writer->has_waits)
        waits_each(view->profile, write_wait, writer);
}

void export_pprof(const struct view *view, char *const *labels)
{
    g_autoptr(GHashTable) strings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(GStrv) names = export_names(view->profile);
    struct writer writer = {.view = view,
                            .strings = strings,
                            .has_waits = waits_are_recorded(view->profile),
                            .extra_labels = labels};
    if (deflateInit2(&writer.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        g_error("out of memory");

    add_string(&writer, "");
    write_header(&writer);
    write_mappings(&writer);
    for (guint i = 0; names[i]; i++)
        write_function(&writer, i, names[i]);
    write_samples(&writer);
    compress_bytes(&writer, NULL, 0, Z_FINISH);
    deflateEnd(&writer.gzip);
}
