#include "record/inject/modules.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "record/collect/catalog.h"
#include "record/inject/exec_state.h"
#include "record/runtimes.h"
#include "segment/adapter.h"
#include "segment/filter.h"

enum {
    PROGRESS_MIN_FUNCTIONS = 10000
};

static void show_progress(const char *module, size_t done, size_t total)
{
    g_autofree char *name = g_path_get_basename(module);
    if (total < PROGRESS_MIN_FUNCTIONS)
        return;
    g_strcanon(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+-._ ", '?');
    fprintf(stderr, "\rcalltime: preparing %.40s: %zu%%\033[K", name, done * 100 / total);
}

static struct plan *make_plan(struct recording *recording, const struct module *module,
                              bool essentials_only)
{
    g_autofree uint64_t *addresses = g_new(uint64_t, module->probes->len + 1);
    for (guint i = 0; i < module->probes->len; i++)
        addresses[i] = g_array_index(module->probes, struct client_probe, i).address;
    struct plan_options options = {
        .essentials_only = essentials_only,
        .never_chosen = essentials_only && !recording_client(recording)->choose_functions,
        .events_only = recording->settings.observer == OBSERVER_SCRIPT,
        .instructions = recording->options.instructions && !essentials_only,
        .probes = addresses,
        .probe_count = module->probes->len,
        .progress = isatty(STDERR_FILENO) ? show_progress : NULL,
    };

    g_autoptr(GError) error = NULL;
    g_mutex_unlock(&recording->lock);
    struct plan *plan = plan_get(module->binary, &options, &error);
    g_mutex_lock(&recording->lock);
    if (options.progress && plan && plan_function_count(plan) >= PROGRESS_MIN_FUNCTIONS)
        fputs("\r\033[K", stderr);
    if (!plan)
        recording_note(recording, "%s was not measured: %s.", binary_name(module->binary),
                       error->message);
    return plan;
}

static void number_functions(struct recording *recording, struct module *module)
{
    size_t count = plan_function_count(module->plan);
    module->first_function = recording->next_function;
    module->catalog_indexes = g_new0(uint32_t, count + 1);
    recording->next_function += (uint32_t)count;
    g_ptr_array_add(recording->modules, module);
}

static uint8_t *choose_by_filters(struct recording *recording, const struct module *module)
{
    const struct settings *settings = &recording->settings;
    size_t count = plan_function_count(module->plan);
    uint8_t *uses = memset(g_malloc(count + 1), PLAN_MEASURED, count);
    for (size_t i = 0; recording_has_filters(recording) && i < count; i++) {
        g_autofree char *name = plan_function_name(module->plan, i);
        if (!filter_chooses(settings->only, settings->skip, name, binary_name(module->binary),
                            &recording->pattern_matches))
            uses[i] = PLAN_UNUSED;
    }
    return uses;
}

static bool uses_any(const struct module *module, const uint8_t *uses)
{
    return memchr(uses, PLAN_MEASURED, plan_function_count(module->plan));
}

/* A module of which nothing is chosen needs only the quick plan. */
static void complete_plan(struct recording *recording, struct module *module, const uint8_t *uses)
{
    if (module->plan != module->listing_plan || !uses_any(module, uses))
        return;
    struct plan *full = make_plan(recording, module, false);
    if (full && plan_function_count(full) == plan_function_count(module->plan))
        module->plan = full;
    else if (full)
        plan_free(full);
}

static GArray *probes_for(const struct process_record *process, const struct client_module *about)
{
    const struct image *image = process->image;
    const struct record_client *client = recording_client(image->recording);
    GArray *probes = g_array_new(FALSE, FALSE, sizeof(struct client_probe));

    /* The dynamic loader calls this for debuggers whenever its list of modules changes. */
    struct client_probe loader = {binary_export(about->binary, "_dl_debug_state"), 0, PROBE_LOADER};
    if (loader.address)
        g_array_append_val(probes, loader);
    if (image->runtime)
        runtimes_add_triggers(image->runtime, about->binary,
                              image->settings.adapter_options & ADAPTER_ATTACHED, probes);
    if (client->choose_probes)
        client->choose_probes(client->self, about, probes);
    return probes;
}

static char *key_of(const struct binary *binary, const GArray *probes, bool wanted)
{
    GString *key = g_string_new(NULL);
    g_string_printf(key, "%s %s %d", binary_name(binary), binary_identity(binary), wanted);
    for (guint i = 0; i < probes->len; i++) {
        const struct client_probe *probe = &g_array_index(probes, struct client_probe, i);
        g_string_append_printf(key, " %" G_GUINT64_FORMAT ":%u", probe->address, probe->argument);
    }
    return g_string_free(key, FALSE);
}

/* Takes over the binary and the probes. `wanted` is whether its functions are rows by default. */
static struct module *find_or_plan(struct recording *recording, struct binary *binary,
                                   GArray *probes, bool wanted)
{
    g_autofree char *key = key_of(binary, probes, wanted);
    struct module *known = g_hash_table_lookup(recording->modules_by_key, key);
    struct module *module = g_new(struct module, 1);
    *module = (struct module){.binary = binary, .probes = probes};
    if (known || !(module->plan = make_plan(recording, module, !wanted))) {
        modules_free(module);
        return known;
    }
    module->listing_plan = wanted ? NULL : module->plan;
    number_functions(recording, module);
    g_hash_table_insert(recording->modules_by_key, g_steal_pointer(&key), module);
    return module;
}

struct module *modules_get(struct process_record *process, struct binary *binary, uint64_t bias,
                           uint8_t **uses)
{
    const struct image *image = process->image;
    struct recording *recording = image->recording;
    const struct record_client *client = recording_client(recording);
    struct client_module about = {
        process->pid,        binary, bias, !g_strcmp0(binary_name(binary), image->executable), NULL,
        image_region(image), 0};
    bool wanted = !image->runtime ||
                  (recording->options.native && runtimes_is_extension(image->runtime, binary));

    struct module *module = find_or_plan(recording, binary, probes_for(process, &about), wanted);
    if (!module)
        return NULL;
    size_t count = plan_function_count(module->plan);
    *uses = g_malloc0(count + 1);
    if (client->choose_functions) {
        about.binary = module->binary;
        about.plan = module->plan;
        about.first_function = module->first_function;
        client->choose_functions(client->self, &about, *uses);
        complete_plan(recording, module, *uses);
    } else if (wanted) {
        if (!module->chosen)
            module->chosen = choose_by_filters(recording, module);
        memcpy(*uses, module->chosen, count);
        catalog_add_refusals(recording, module);
    }
    return module;
}

struct module *modules_get_unpatched(struct recording *recording, struct binary *binary)
{
    return find_or_plan(recording, binary, g_array_new(FALSE, FALSE, sizeof(struct client_probe)),
                        false);
}

uint32_t modules_function_id(const struct module *module, size_t index)
{
    bool may_block = plan_function(module->plan, index).flags & PLAN_HAS_SYSCALL;
    return (module->first_function + (uint32_t)index) | (may_block ? FUNCTION_ALWAYS_TIMED : 0);
}

struct module *modules_find_function(const struct recording *recording, uint32_t function,
                                     size_t *index)
{
    uint32_t serial = function & FUNCTION_SERIAL_MASK;
    guint low = 0, high = recording->modules->len;
    while (low < high) {
        guint middle = (low + high) / 2;
        struct module *module = recording->modules->pdata[middle];
        *index = serial - module->first_function;
        if (serial < module->first_function)
            high = middle;
        else if (*index >= plan_function_count(module->plan))
            low = middle + 1;
        else
            return module;
    }
    return NULL;
}

void modules_free(struct module *module)
{
    if (module->listing_plan && module->listing_plan != module->plan)
        plan_free(module->listing_plan);
    if (module->plan)
        plan_free(module->plan);
    binary_close(module->binary);
    g_array_unref(module->probes);
    g_free(module->chosen);
    g_free(module->catalog_indexes);
    g_free(module->counters);
    g_free(module);
}

struct location modules_locate(const GArray *mappings, uint64_t address)
{
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        struct location location = {mapping, address - mapping->bias, -1, false};
        if (!mapping->module)
            continue;
        if (mapping->stubs_end - address - 1 < SHORT_PATHS_BYTES)
            return (struct location){mapping, 0, -1, true};
        if (address >= mapping->stubs_start && address < mapping->stubs_end)
            location.is_ours =
                !plan_stub_origin(mapping->plan, address - mapping->stubs_start, &location.address);
        else if (address < mapping->code_start || address >= mapping->code_end)
            continue;
        location.function = plan_function_at(mapping->plan, location.address);
        return location;
    }
    return (struct location){.function = -1};
}

bool modules_is_measured(const struct location *location)
{
    const struct mapping *mapping = location->mapping;
    return location->function >= 0 && mapping->uses &&
           ((const uint8_t *)g_bytes_get_data(mapping->uses, NULL))[location->function] ==
               PLAN_MEASURED &&
           !plan_function(mapping->plan, (size_t)location->function).refusal;
}
