#include "record/inject/planner.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "record/inject/runtimes.h"
#include "segment/adapter.h"

enum {
    PROGRESS_MIN_FUNCTIONS = 10000
};

struct planner {
    struct run *run;
    struct module_table *modules;
    struct catalog *catalog;
    GMutex lock; /* a module's plans change only under both this and the run's */
};

struct planner *planner_new(struct run *run, struct module_table *modules, struct catalog *catalog)
{
    struct planner *planner = g_new(struct planner, 1);
    *planner = (struct planner){.run = run, .modules = modules, .catalog = catalog};
    g_mutex_init(&planner->lock);
    return planner;
}

void planner_free(struct planner *planner)
{
    g_mutex_clear(&planner->lock);
    g_free(planner);
}

struct binary *planner_find_binary(struct planner *planner, const struct vma *vma)
{
    /* The vDSO has no inode, and is the same in every process. */
    struct stat status;
    if (vma->inode && (stat(vma->path, &status) < 0 || status.st_ino != vma->inode))
        return NULL;
    g_autofree char *identity = vma->inode ? binary_identity_of(&status) : NULL;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&planner->run->lock);
    for (guint i = modules_count(planner->modules); i--;) {
        struct binary *binary = modules_at(planner->modules, i)->binary;
        if (g_str_equal(binary_name(binary), vma->path) &&
            (!identity || g_str_equal(binary_identity(binary), identity)))
            return binary_ref(binary);
    }
    return NULL;
}

static void show_progress(const char *module, size_t done, size_t total)
{
    g_autofree char *name = g_path_get_basename(module);
    if (total < PROGRESS_MIN_FUNCTIONS)
        return;
    g_strcanon(name, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "+-._ ", '?');
    fprintf(stderr, "\rcalltime: preparing %.40s: %zu%%\033[K", name, done * 100 / total);
}

static bool uses_any(const struct module *module, const uint8_t *uses)
{
    return memchr(uses, PLAN_MEASURED, plan_function_count(module->plan));
}

/* A static program has a loader of its own for dlopen, and exports nothing. */
static uint64_t find_loader_hook(const struct binary *binary)
{
    static const char name[] = "_dl_debug_state";
    uint64_t needed;
    return binary_export(binary, name)
               ?: binary_dynamic_value(binary, DT_NEEDED, &needed) ? 0
                                                                   : binary_symbol(binary, name);
}

static GArray *probes_for(const struct process_record *process, const struct client_module *about)
{
    const struct exec_state *exec = process->exec;
    const struct record_client *client = run_client(exec->run);
    GArray *probes = g_array_new(FALSE, FALSE, sizeof(struct client_probe));

    /* The dynamic loader calls this for debuggers whenever its list of modules changes. */
    struct client_probe loader = {find_loader_hook(about->binary), 0, PROBE_LOADER};
    if (loader.address)
        g_array_append_val(probes, loader);
    if (exec->runtime)
        runtimes_add_triggers(exec->runtime, about->binary,
                              exec->settings.adapter_options & ADAPTER_ATTACHED, probes);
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

static struct plan *make_plan(struct run *run, const struct module *module, bool essentials_only)
{
    g_autofree uint64_t *addresses = g_new(uint64_t, module->probes->len + 1);
    for (guint i = 0; i < module->probes->len; i++)
        addresses[i] = g_array_index(module->probes, struct client_probe, i).address;
    struct plan_options options = {
        .essentials_only = essentials_only,
        .never_chosen = essentials_only && !run_client(run)->choose_functions,
        .events_only = run_client(run)->wants_registers,
        .every_syscall = run_client(run)->wants_syscalls,
        .instructions = run->options.instructions && !essentials_only,
        .probes = addresses,
        .probe_count = module->probes->len,
        .progress = isatty(STDERR_FILENO) ? show_progress : NULL,
    };

    g_autoptr(GError) error = NULL;
    struct plan *plan = plan_get(module->binary, &options, &error);
    if (options.progress && plan && plan_function_count(plan) >= PROGRESS_MIN_FUNCTIONS)
        fputs("\r\033[K", stderr);
    if (!plan) {
        g_mutex_lock(&run->lock);
        notes_add(run->notes, "%s was not measured: %s.", binary_name(module->binary),
                  error->message);
        g_mutex_unlock(&run->lock);
    }
    return plan;
}

/* A module of which nothing is chosen needs only the quick plan. Otherwise the full one is made. */
static void complete_plan(struct run *run, struct module *module, const uint8_t *uses)
{
    if (module->plan != module->listing_plan || !uses_any(module, uses))
        return;
    struct plan *full = make_plan(run, module, false);
    if (full && plan_function_count(full) == plan_function_count(module->plan)) {
        g_mutex_lock(&run->lock);
        module->plan = full;
        g_mutex_unlock(&run->lock);
    } else if (full) {
        plan_free(full);
    }
}

/* Takes over the binary and the probes. `wanted` is whether its functions are rows by default. */
static struct module *find_or_plan(struct planner *planner, struct binary *binary, GArray *probes,
                                   bool wanted)
{
    struct run *run = planner->run;
    g_autofree char *key = key_of(binary, probes, wanted);
    g_mutex_lock(&run->lock);
    struct module *known = modules_find(planner->modules, key);
    g_mutex_unlock(&run->lock);

    struct module *module = g_new(struct module, 1);
    *module = (struct module){.binary = binary, .probes = probes};
    if (known || !(module->plan = make_plan(run, module, !wanted))) {
        module_free(module);
        return known;
    }
    module->listing_plan = wanted ? NULL : module->plan;
    g_mutex_lock(&run->lock);
    modules_add(planner->modules, key, module);
    g_mutex_unlock(&run->lock);
    return module;
}

static uint8_t *choose_functions(struct planner *planner, struct module *module,
                                 struct client_module about, bool wanted)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&planner->run->lock);
    const struct record_client *client = run_client(planner->run);
    size_t count = plan_function_count(module->plan);
    uint8_t *uses = g_malloc0(count + 1);
    if (client->choose_functions) {
        about.binary = module->binary;
        about.plan = module->plan;
        about.first_function = module->first_function;
        client->choose_functions(client->self, &about, uses);
    } else if (wanted) {
        memcpy(uses, modules_choose(planner->modules, module, &planner->run->settings), count);
        catalog_add_refusals(planner->catalog, module);
    }
    return uses;
}

static bool is_wanted(const struct exec_state *exec, const struct binary *binary)
{
    return !exec->runtime ||
           (exec->run->options.native && runtimes_is_extension(exec->runtime, binary));
}

struct module *planner_get_ahead(struct planner *planner, const struct process_record *process,
                                 struct binary *binary)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&planner->lock);
    return find_or_plan(planner, binary,
                        probes_for(process, &(struct client_module){.binary = binary}),
                        is_wanted(process->exec, binary));
}

struct module *planner_get(struct planner *planner, const struct process_record *process,
                           struct binary *binary, uint64_t bias, uint8_t **uses,
                           const struct plan **plan)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&planner->lock);
    const struct exec_state *exec = process->exec;
    struct run *run = planner->run;
    bool wanted = is_wanted(exec, binary);

    g_mutex_lock(&run->lock);
    struct client_module about = {
        .pid = process->pid,
        .binary = binary,
        .bias = bias,
        .is_executable = !g_strcmp0(binary_name(binary), exec->executable),
        .observer_memory = exec_observer_memory(exec),
    };
    GArray *probes = probes_for(process, &about);
    g_mutex_unlock(&run->lock);

    struct module *module = find_or_plan(planner, binary, probes, wanted);
    if (!module)
        return NULL;
    *uses = choose_functions(planner, module, about, wanted);
    complete_plan(run, module, *uses);
    *plan = module->plan;
    return module;
}

struct module *planner_get_unpatched(struct planner *planner, struct binary *binary)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&planner->lock);
    return find_or_plan(planner, binary, g_array_new(FALSE, FALSE, sizeof(struct client_probe)),
                        false);
}
