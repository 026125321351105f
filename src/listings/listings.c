/*
 * Gathers code, line tables, source text and remarks, so that a profile can be listed on any
 * machine.
 *
 * This runs between the program's end and the saving of its profile, so the user waits for it. It
 * therefore reads only the functions that ran, and only those units of the DWARF that hold them.
 * Much of that has been done while the program ran (read_ahead.c). Each native module is read by a
 * thread into listings of its own (module.c), which are then merged. Source text (source.c) and
 * remarks (remarks.c) come last, once it is known which files matter, and are cut down to the
 * functions that ran (excerpts.c).
 */
#include "listings/listings.h"

#include "listings/excerpts.h"
#include "listings/module.h"
#include "listings/remarks.h"
#include "listings/source.h"
#include "profile/metrics.h"
#include "symbols/lines.h"

/* The work on one native module. */
struct batch {
    const struct listing_options *options;
    struct read_ahead *ahead;
    uint32_t module;
    GArray *jobs;
    struct listings *listings;
};

static int costliest_first(const void *left, const void *right)
{
    const struct listings_job *a = left, *b = right;
    return (a->cpu_ns < b->cpu_ns) - (a->cpu_ns > b->cpu_ns);
}

/*
 * Makes a job for each function, the costliest first. Units are numbered in this order, so those
 * that matter most get their remarks before the limit on reading records is reached.
 */
static GArray *plan_jobs(const struct profile *profile)
{
    GArray *array = g_array_new(FALSE, TRUE, sizeof(struct listings_job));
    struct listings_job *jobs = (void *)g_array_set_size(array, profile->functions->len)->data;
    for (uint32_t i = 0; i < profile->functions->len; i++)
        jobs[i].function = i;
    for (unsigned i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        jobs[context->function].ran = true;
        jobs[context->function].cpu_ns += metrics_time_of(context).cpu_ns;
    }
    for (unsigned i = 0; i < profile->instructions->len; i++) {
        struct listings_job *job = &jobs[profile_instruction_at(profile, i)->function];
        job->ran = true;
        if (!job->instruction_count++)
            job->first_instruction = i;
    }
    g_array_sort(array, costliest_first);
    return array;
}

static void add_managed(struct profile *profile, uint32_t index, GHashTable *files)
{
    const struct profile_function *function = profile_function_at(profile, index);
    struct listings_function *kept = listings_add_function(profile->listings, index);
    /* Interpreters call code that is in no file "<string>", "<internal:io>", "(eval)" or "-e". */
    if (!function->source || strchr("<(-", function->source[0])) {
        kept->problem =
            "This function has no source file: it is built in, or made as the program ran.";
        return;
    }
    void *file;
    if (!g_hash_table_lookup_extended(files, function->source, NULL, &file)) {
        g_autofree char *path = lines_path(".", function->source);
        struct listings_file added = {.path = path,
                                      .built_unix_ns = profile_run_at(profile, 0)->started_unix_ns};
        file = GUINT_TO_POINTER(listings_add_file(profile->listings, added));
        g_hash_table_insert(files, (char *)function->source, file);
    }
    kept->file = GPOINTER_TO_UINT(file);
    kept->line = MAX(function->line, 0);
}

/* Returns a struct batch for each native module. Managed functions have no code, and are added
 * here. */
static GArray *group_jobs_by_module(struct profile *profile, const struct listing_options *options,
                                    struct read_ahead *ahead)
{
    GArray *batches = g_array_new(FALSE, FALSE, sizeof(struct batch));
    g_autofree GArray **jobs_of = g_new0(GArray *, profile->modules->len);
    g_autoptr(GHashTable) files = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) jobs = plan_jobs(profile);
    for (unsigned i = 0; i < jobs->len; i++) {
        struct listings_job job = g_array_index(jobs, struct listings_job, i);
        const struct profile_function *function = profile_function_at(profile, job.function);
        if (!job.ran || function->type != PROFILE_FUNC)
            continue;
        if (!profile_module_at(profile, function->module)->native) {
            add_managed(profile, job.function, files);
            continue;
        }
        if (!jobs_of[function->module]) {
            struct batch batch = {options, ahead, function->module,
                                  g_array_new(FALSE, FALSE, sizeof job), NULL};
            jobs_of[function->module] = batch.jobs;
            g_array_append_val(batches, batch);
        }
        g_array_append_val(jobs_of[function->module], job);
    }
    return batches;
}

static void read_batch(void *item, void *profile)
{
    struct batch *batch = item;
    struct module_file *file =
        read_ahead_file(batch->ahead, profile_module_at((struct profile *)profile, batch->module));
    batch->listings =
        listings_module_read(profile, batch->options, batch->module, file, batch->jobs);
}

static void read_modules(struct profile *profile, GArray *batches)
{
    GThreadPool *pool = g_thread_pool_new(read_batch, profile, g_get_num_processors(), FALSE, NULL);
    for (unsigned i = 0; i < batches->len; i++)
        g_thread_pool_push(pool, &g_array_index(batches, struct batch, i), NULL);
    g_thread_pool_free(pool, FALSE, TRUE);

    uint32_t count = MAX(profile->modules->len, profile->functions->len);
    g_autofree uint32_t *unchanged = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        unchanged[i] = i;
    /* The batches are in the order of their costliest functions, and the targets in that of their
     * modules. A merge would sort all the targets so far, once for each module. */
    g_autofree GArray **targets_of = g_new0(GArray *, profile->modules->len);
    for (unsigned i = 0; i < batches->len; i++) {
        struct batch *batch = &g_array_index(batches, struct batch, i);
        targets_of[batch->module] = g_array_copy(batch->listings->targets);
        g_array_set_size(batch->listings->targets, 0);
        listings_merge(&profile->listings, batch->listings, unchanged, unchanged);
    }
    for (unsigned i = 0; i < profile->modules->len; i++) {
        g_autoptr(GArray) targets = targets_of[i];
        for (unsigned j = 0; targets && j < targets->len; j++)
            listings_add_target(profile->listings,
                                g_array_index(targets, struct listings_target, j));
    }
    for (unsigned i = 0; i < batches->len; i++) {
        listings_free(g_array_index(batches, struct batch, i).listings);
        g_array_unref(g_array_index(batches, struct batch, i).jobs);
    }
}

/* Copies each function's file and line to the profile, for the views that load no listings. */
static void place_functions(struct profile *profile)
{
    for (unsigned i = 0; i < profile->listings->functions->len; i++) {
        const struct listings_function *kept = listings_function_at(profile->listings, i);
        struct profile_function *function = profile_function_at(profile, kept->function);
        if (function->source || kept->file == PROFILE_NONE)
            continue;
        function->source =
            profile_intern(profile, listings_file_at(profile->listings, kept->file)->path);
        function->line = kept->line;
    }
}

void listings_capture_code(struct profile *profile, const struct listing_options *options,
                           struct read_ahead *ahead)
{
    read_ahead_stop(ahead);
    listings_free(profile->listings);
    profile->listings = listings_new();
    g_autoptr(GArray) batches = group_jobs_by_module(profile, options, ahead);
    read_modules(profile, batches);
    place_functions(profile);
}

void listings_capture_source(struct profile *profile, const struct listing_options *options,
                             const struct read_ahead *ahead)
{
    listings_source_capture(profile, options, read_ahead_sources(ahead));
    listings_remarks_gather(profile, options, true);
    if (!options->whole_source)
        listings_excerpts_cut(profile, NULL);
}

void listings_complete(struct profile *profile, const struct listing_options *options)
{
    if (!profile->listings)
        return;
    g_autofree bool *replaced = listings_source_complete(profile, options);
    if (options->source_maps && !options->whole_source)
        listings_excerpts_cut(profile, replaced);
    if (options->remark_folders)
        listings_remarks_gather(profile, options, false);
}
