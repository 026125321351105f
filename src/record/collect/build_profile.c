#include "record/collect/build_profile.h"

#include <math.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "estimate/corrections.h"
#include "record/collect/catalog.h"

struct assembly {
    struct recording *recording;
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

static uint32_t add_module(struct assembly *assembly, uint32_t index)
{
    struct profile *profile = assembly->profile;
    if (!*slot(assembly->modules, index)) {
        struct profile_module module =
            g_array_index(assembly->recording->catalog->modules, struct profile_module, index);
        module.path = profile_intern(profile, module.path);
        module.build_id = profile_intern(profile, module.build_id);
        g_array_append_val(profile->modules, module);
        *slot(assembly->modules, index) = profile->modules->len;
    }
    return *slot(assembly->modules, index) - 1;
}

static uint32_t add_function(struct assembly *assembly, uint32_t index)
{
    struct profile *profile = assembly->profile;
    if (!*slot(assembly->functions, index)) {
        struct profile_function function =
            catalog_entry_at(assembly->recording->catalog, index)->function;
        const struct function_results *measured = results_function(assembly->results, index);
        function.module = add_module(assembly, function.module);
        function.name = profile_intern(profile, function.name);
        function.source = profile_intern(profile, function.source);
        function.refusal = profile_intern(profile, function.refusal);
        function.estimated = measured->estimated;
        function.partial_calls = measured->partial_calls;
        profile_histogram_add(&function.inclusive, &measured->inclusive);
        profile_histogram_add(&function.exclusive, &measured->exclusive);
        g_array_append_val(profile->functions, function);
        *slot(assembly->functions, index) = profile->functions->len;
    }
    return *slot(assembly->functions, index) - 1;
}

static char *cpu_model(void)
{
    g_autofree char *text = NULL;
    g_file_get_contents("/proc/cpuinfo", &text, NULL, NULL);
    const char *line = text ? strstr(text, "model name") : NULL;
    const char *value = line ? strstr(line, ": ") : NULL;
    return value ? g_strndup(value + 2, strcspn(value + 2, "\n")) : g_strdup("");
}

static int64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * 1000000000LL + time.tv_usec * 1000LL;
}

static void add_run(struct assembly *assembly, uint64_t end_ns)
{
    const struct recording *recording = assembly->recording;
    const struct rusage *usage = &recording->usage;
    struct profile *profile = assembly->profile;
    g_autofree char *directory = g_get_current_dir();
    g_autofree char *model = cpu_model();
    struct utsname system = {0};
    uname(&system);

    struct profile_run run = {
        .command = profile_intern(profile, recording->command),
        .directory = profile_intern(profile, directory),
        .host = profile_intern(profile, system.nodename),
        .kernel = profile_intern(profile, system.release),
        .cpu_model = profile_intern(profile, model),
        .calltime_version = profile_intern(profile, CALLTIME_VERSION),
        .options =
            profile_intern(profile, recording->options.as_typed ? recording->options.as_typed : ""),
        .cpu_count = sysconf(_SC_NPROCESSORS_ONLN),
        .started_unix_ns = recording->started_unix_ns,
        .elapsed_ns = (int64_t)(end_ns - recording->measured_from_ns),
        .user_ns = timeval_ns(usage->ru_utime),
        .sys_ns = timeval_ns(usage->ru_stime),
        .max_rss_bytes = usage->ru_maxrss * 1024,
        .minor_faults = usage->ru_minflt,
        .major_faults = usage->ru_majflt,
        .voluntary_switches = usage->ru_nvcsw,
        .involuntary_switches = usage->ru_nivcsw,
        .overhead_ns = llround(assembly->results->overhead_ns),
        .exit_status =
            recording->status < 0 ? PROFILE_UNKNOWN : recording_exit_status(recording->status),
    };
    g_array_append_val(profile->runs, run);
    for (guint i = 0; i < recording->notes->len; i++) {
        struct profile_note note = {0, profile_intern(profile, recording->notes->pdata[i])};
        g_array_append_val(profile->notes, note);
    }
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
static uint32_t *add_threads(struct assembly *assembly)
{
    const GArray *threads = assembly->results->threads;
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    uint32_t *places = g_new(uint32_t, threads->len + 1);
    for (uint32_t i = 0; i < threads->len; i++)
        g_array_append_val(order, i);
    g_array_sort_with_data(order, compare_threads, assembly->results);
    for (uint32_t i = 0; i < order->len; i++) {
        struct profile_thread thread =
            g_array_index(threads, struct profile_thread, g_array_index(order, uint32_t, i));
        thread.name = profile_intern(assembly->profile, thread.name);
        g_array_append_val(assembly->profile->threads, thread);
        places[g_array_index(order, uint32_t, i)] = i;
    }
    return places;
}

static void add_tree(struct assembly *assembly)
{
    const struct results *results = assembly->results;
    struct profile *profile = assembly->profile;
    g_array_append_vals(profile->processes, results->processes->data, results->processes->len);
    g_autofree uint32_t *places = add_threads(assembly);
    g_array_append_vals(profile->contexts, results->contexts->data, results->contexts->len);
    for (guint i = 0; i < profile->processes->len; i++) {
        struct profile_process *process = profile_process_at(profile, i);
        process->name = profile_intern(profile, process->name);
        process->command = profile_intern(profile, process->command);
    }
    for (guint i = 0; i < profile->contexts->len; i++) {
        struct profile_context *context = profile_context_at(profile, i);
        context->thread = places[context->thread];
        context->function = add_function(assembly, context->function);
    }
}

static void add_counted_instructions(struct assembly *assembly, struct module *module)
{
    g_autoptr(GArray) counts =
        plan_instruction_counts(module->plan, module->binary, module->counters);
    for (guint i = 0; i < counts->len; i++) {
        const struct plan_instruction_count *count =
            &g_array_index(counts, struct plan_instruction_count, i);
        uint32_t index =
            add_function(assembly, catalog_native(assembly->recording, module, count->function));
        struct profile_function *function = profile_function_at(assembly->profile, index);
        /* A count that the program has scribbled on may be anything. */
        int64_t executed = (int64_t)(count->executed % (1ULL << 48));
        struct profile_instruction instruction = {
            index, count->address, 0, executed,
            count->is_branch ? (int64_t)MIN(count->taken, (uint64_t)executed) : PROFILE_UNKNOWN};
        g_array_append_val(assembly->profile->instructions, instruction);
        function->instructions = MAX(function->instructions, 0) + executed;
    }
}

static void add_sampled_instruction(void *key, void *samples, void *self)
{
    struct assembly *assembly = self;
    uint32_t index = *slot(assembly->functions, (uint32_t)((uint64_t)key >> 32));
    if (!index)
        return;
    /* The key has the low half of the address; the rest is the function's. */
    uint64_t start = profile_function_at(assembly->profile, index - 1)->address;
    uint64_t address = start + (uint64_t)(int32_t)((uint32_t)(uint64_t)key - (uint32_t)start);
    struct profile_instruction instruction = {index - 1, address, (int64_t)samples, PROFILE_UNKNOWN,
                                              PROFILE_UNKNOWN};
    g_array_append_val(assembly->profile->instructions, instruction);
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

static void add_instructions(struct assembly *assembly)
{
    struct profile *profile = assembly->profile;
    for (guint i = 0; i < assembly->recording->modules->len; i++) {
        struct module *module = assembly->recording->modules->pdata[i];
        if (module->counters)
            add_counted_instructions(assembly, module);
    }
    g_hash_table_foreach(assembly->results->instruction_samples, add_sampled_instruction, assembly);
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

struct profile *assembly_profile(struct recording *recording, struct results *results,
                                 uint64_t end_ns)
{
    g_autoptr(GArray) functions = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_autoptr(GArray) modules = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    struct assembly assembly = {recording, results, profile_new(), functions, modules};

    corrections_apply(results);
    add_run(&assembly, end_ns);
    add_tree(&assembly);
    for (guint i = 0; i < recording->catalog->entries->len; i++)
        if (catalog_entry_at(recording->catalog, i)->function.refusal)
            add_function(&assembly, i);
    add_instructions(&assembly);
    return assembly.profile;
}
