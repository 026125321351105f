#include "record/collect/build_profile.h"

#include <math.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "arch/host.h"
#include "estimate/agreement.h"
#include "estimate/histograms.h"
#include "record/collect/line_samples.h"
#include "record/waits/rows.h"
#include "segment/filter.h"

struct builder {
    const struct module_table *module_table;
    struct results *results;
    struct profile *profile;
    GArray *functions, *modules; /* catalog index -> profile index + 1 */
};

static uint32_t *slot(GArray *indexes, uint32_t index)
{
    if (index >= indexes->len)
        g_array_set_size(indexes, index + 1);
    return &g_array_index(indexes, uint32_t, index);
}

static uint32_t add_module(struct builder *builder, uint32_t index)
{
    struct profile *profile = builder->profile;
    if (!*slot(builder->modules, index)) {
        struct profile_module module =
            g_array_index(builder->results->catalog->modules, struct profile_module, index);
        module.path = profile_intern(profile, module.path);
        module.build_id = profile_intern(profile, module.build_id);
        g_array_append_val(profile->modules, module);
        *slot(builder->modules, index) = profile->modules->len;
    }
    return *slot(builder->modules, index) - 1;
}

static uint32_t add_function(struct builder *builder, uint32_t index)
{
    struct profile *profile = builder->profile;
    if (!*slot(builder->functions, index)) {
        struct profile_function function =
            catalog_entry_at(builder->results->catalog, index)->function;
        struct function_results *measured = results_function(builder->results, index);
        function.module = add_module(builder, function.module);
        function.name = profile_intern(profile, function.name);
        function.source = profile_intern(profile, function.source);
        function.refusal = profile_intern(profile, function.refusal);
        function.estimated = measured->estimated;
        function.timed_calls = measured->timed_calls;
        function.partial_calls = measured->partial_calls;
        histograms_move(&function.inclusive, &measured->inclusive);
        histograms_move(&function.exclusive, &measured->exclusive);
        histograms_move(&function.lifetimes, &measured->lifetimes);
        g_array_append_val(profile->functions, function);
        *slot(builder->functions, index) = profile->functions->len;
    }
    return *slot(builder->functions, index) - 1;
}

static char *cpu_model(void)
{
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/cpuinfo", &text, NULL, NULL);
    const char *line = text ? strstr(text, host.cpuinfo_model) : NULL;
    const char *value = line ? strstr(line, ": ") : NULL;
    return value ? g_strndup(value + 2, strcspn(value + 2, "\n")) : g_strdup("");
}

static int64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * 1000000000LL + time.tv_usec * 1000LL;
}

static void add_run(struct builder *builder, uint64_t end_ns)
{
    const struct run *run = builder->results->run;
    const struct rusage *usage = &run->program.usage;
    struct profile *profile = builder->profile;
    g_autofree char *directory = g_get_current_dir();
    g_autofree char *model = cpu_model();
    struct utsname system = {0};
    uname(&system);

    struct profile_run row = {
        .command = profile_intern(profile, run->program.command),
        .directory = profile_intern(profile, directory),
        .host = profile_intern(profile, system.nodename),
        .kernel = profile_intern(profile, system.release),
        .cpu_model = profile_intern(profile, model),
        .calltime_version = profile_intern(profile, CALLTIME_VERSION),
        .options = profile_intern(profile, run->options.as_typed ? run->options.as_typed : ""),
        .cpu_count = sysconf(_SC_NPROCESSORS_ONLN),
        .started_unix_ns = run->timeline.started_unix_ns,
        .elapsed_ns = (int64_t)(end_ns - run->timeline.measured_from_ns),
        .user_ns = timeval_ns(usage->ru_utime),
        .sys_ns = timeval_ns(usage->ru_stime),
        .max_rss_bytes = usage->ru_maxrss * 1024,
        .minor_faults = usage->ru_minflt,
        .major_faults = usage->ru_majflt,
        .voluntary_switches = usage->ru_nvcsw,
        .involuntary_switches = usage->ru_nivcsw,
        .overhead_ns = llround(builder->results->overhead_ns),
        .has_waits = !run->options.client && !run->options.sample,
        .exit_status =
            run->program.status < 0 ? PROFILE_UNKNOWN : program_exit_status(run->program.status),
    };
    g_array_append_val(profile->runs, row);
    const GPtrArray *notes = notes_list(run->notes);
    for (guint i = 0; i < notes->len; i++)
        profile_add_note(profile, notes->pdata[i]);
}

static int compare_threads(const void *a, const void *b, void *results)
{
    const GArray *threads = ((const struct results *)results)->threads;
    const struct profile_thread *left =
        &g_array_index(threads, struct profile_thread, *(const uint32_t *)a);
    const struct profile_thread *right =
        &g_array_index(threads, struct profile_thread, *(const uint32_t *)b);
    return (left->tid > right->tid) - (left->tid < right->tid);
}

/* Threads were harvested as they ended; they are listed by id. Returns each one's new index. */
static uint32_t *add_threads(struct builder *builder)
{
    const GArray *threads = builder->results->threads;
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint32_t *places = g_new(uint32_t, threads->len + 1);
    for (uint32_t i = 0; i < threads->len; i++)
        g_array_append_val(order, i);
    g_array_sort_with_data(order, compare_threads, builder->results);
    for (uint32_t i = 0; i < order->len; i++) {
        struct profile_thread thread =
            g_array_index(threads, struct profile_thread, g_array_index(order, uint32_t, i));
        thread.name = profile_intern(builder->profile, thread.name);
        g_array_append_val(builder->profile->threads, thread);
        places[g_array_index(order, uint32_t, i)] = i;
    }
    return places;
}

static void add_tree(struct builder *builder)
{
    struct results *results = builder->results;
    struct profile *profile = builder->profile;
    g_array_append_vals(profile->processes, results->processes->data, results->processes->len);
    g_autofree uint32_t *places = add_threads(builder);
    GArray *none = profile->contexts;
    profile->contexts = results->contexts;
    results->contexts = none;
    for (guint i = 0; i < profile->processes->len; i++) {
        struct profile_process *process = profile_process_at(profile, i);
        process->name = profile_intern(profile, process->name);
        process->command = profile_intern(profile, process->command);
    }
    for (guint i = 0; i < profile->contexts->len; i++) {
        struct profile_context *context = profile_context_at(profile, i);
        context->thread = places[context->thread];
        context->function = add_function(builder, context->function);
    }
    g_autofree struct lifetime *lifetimes = g_new(struct lifetime, results->threads->len + 1);
    for (guint i = 0; i < results->threads->len; i++)
        lifetimes[places[i]] = g_array_index(results->lifetimes, struct lifetime, i);
    slowest_add_to_profile(results->slowest, profile);
    waiting_remove_delays(profile, lifetimes, results->run->timeline.measured_from_ns);
}

static void add_counted_instructions(struct builder *builder, struct module *module)
{
    g_autoptr(GArray) counts =
        plan_instruction_counts(module->plan, module->binary, module->counters);
    for (guint i = 0; i < counts->len; i++) {
        const struct plan_instruction_count *count =
            &g_array_index(counts, struct plan_instruction_count, i);
        uint32_t index = add_function(
            builder, catalog_native(builder->results->catalog, module, count->function));
        struct profile_function *function = profile_function_at(builder->profile, index);
        /* A count that the program has scribbled on may be anything. */
        int64_t executed = (int64_t)(count->executed % (1ULL << 48));
        struct profile_instruction instruction = {
            index, count->address, 0, executed,
            count->is_branch ? (int64_t)MIN(count->taken, (uint64_t)executed) : PROFILE_UNKNOWN};
        g_array_append_val(builder->profile->instructions, instruction);
        function->instructions = MAX(function->instructions, 0) + executed;
    }
}

static void add_sampled_instruction(void *key, void *samples, void *self)
{
    struct builder *builder = self;
    uint32_t index = *slot(builder->functions, (uint32_t)((uint64_t)key >> 32));
    if (!index)
        return;
    /* The key has the low half of the address; the rest is the function's. */
    uint64_t start = profile_function_at(builder->profile, index - 1)->address;
    uint64_t address = start + (uint64_t)(int32_t)((uint32_t)(uint64_t)key - (uint32_t)start);
    struct profile_instruction instruction = {index - 1, address, (int64_t)samples, PROFILE_UNKNOWN,
                                              PROFILE_UNKNOWN};
    g_array_append_val(builder->profile->instructions, instruction);
}

static int compare_instructions(const void *a, const void *b)
{
    const struct profile_instruction *left = a, *right = b;
    if (left->function != right->function)
        return left->function < right->function ? -1 : 1;
    return (left->address > right->address) - (left->address < right->address);
}

static int64_t add_known(int64_t a, int64_t b)
{
    return a < 0 ? b : a + MAX(b, 0);
}

static void add_instructions(struct builder *builder)
{
    struct profile *profile = builder->profile;
    for (guint i = 0; i < modules_count(builder->module_table); i++) {
        struct module *module = modules_at(builder->module_table, i);
        if (module->counters)
            add_counted_instructions(builder, module);
    }
    g_hash_table_foreach(builder->results->instruction_samples, add_sampled_instruction, builder);
    g_array_sort(profile->instructions, compare_instructions);

    guint kept = 0;
    for (guint i = 0; i < profile->instructions->len; i++) {
        const struct profile_instruction *next = profile_instruction_at(profile, i);
        struct profile_instruction *last = kept ? profile_instruction_at(profile, kept - 1) : NULL;
        if (last && !compare_instructions(last, next)) {
            last->samples += next->samples;
            last->executed = add_known(last->executed, next->executed);
            last->taken = add_known(last->taken, next->taken);
        } else {
            *profile_instruction_at(profile, kept++) = *next;
        }
    }
    g_array_set_size(profile->instructions, kept);
}

static void note_unwatched(struct profile *profile, const struct run *run)
{
    uint64_t matches = 0;
    for (guint i = 0; run->options.watch && i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        if (function->inclusive.count)
            matches |= filter_matches(run->settings.watch, function->name,
                                      profile_module_at(profile, function->module)->path);
    }
    for (guint i = 0; run->options.watch && run->options.watch[i]; i++) {
        g_autofree char *text = g_strdup_printf("--watch '%s' matched no function that was called.",
                                                run->options.watch[i]);
        if (!(matches >> i & 1))
            profile_add_note(profile, text);
    }
}

struct profile *build_profile(struct results *results, const struct module_table *modules,
                              uint64_t end_ns)
{
    g_autoptr(GArray) functions = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_autoptr(GArray) module_indexes = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    struct builder builder = {modules, results, profile_new(), functions, module_indexes};

    add_run(&builder, end_ns);
    add_tree(&builder);
    for (guint i = 0; i < results->catalog->entries->len; i++)
        if (catalog_entry_at(results->catalog, i)->function.refusal)
            add_function(&builder, i);
    add_instructions(&builder);
    note_unwatched(builder.profile, results->run);
    agreement_enforce(builder.profile);
    g_autoptr(GArray) named_waits = wait_rows_add(builder.profile, results->waits, functions);
    slowest_add_waits(results->slowest, builder.profile, results->waits, named_waits);
    line_samples_share_out(results->line_samples, functions, builder.profile);
    return builder.profile;
}
