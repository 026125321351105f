/*
 * The plockstat provider. Linux's C libraries have no such probes, so calltime hooks their locking
 * functions, and vm/lock_events.c works out the firings.
 */
#include "d/providers/provider.h"
#include "symbols/symbol_table.h"

static const struct {
    const char *name;
    enum script_lock_operation operation;
} lock_functions[] = {
    {"pthread_mutex_lock", MUTEX_LOCK},
    {"pthread_mutex_timedlock", MUTEX_LOCK},
    {"pthread_mutex_clocklock", MUTEX_LOCK},
    {"pthread_mutex_trylock", MUTEX_TRY},
    {"pthread_mutex_unlock", MUTEX_UNLOCK},
    {"mtx_lock", MUTEX_LOCK},
    {"mtx_timedlock", MUTEX_LOCK},
    {"mtx_trylock", MUTEX_TRY},
    {"pthread_cond_wait", MUTEX_AWAIT_CONDITION},
    {"pthread_cond_timedwait", MUTEX_AWAIT_CONDITION},
    {"pthread_cond_clockwait", MUTEX_AWAIT_CONDITION},
    {"pthread_rwlock_rdlock", RWLOCK_READ},
    {"pthread_rwlock_timedrdlock", RWLOCK_READ},
    {"pthread_rwlock_clockrdlock", RWLOCK_READ},
    {"pthread_rwlock_tryrdlock", RWLOCK_TRY_READ},
    {"pthread_rwlock_wrlock", RWLOCK_WRITE},
    {"pthread_rwlock_timedwrlock", RWLOCK_WRITE},
    {"pthread_rwlock_clockwrlock", RWLOCK_WRITE},
    {"pthread_rwlock_trywrlock", RWLOCK_TRY_WRITE},
    {"pthread_rwlock_unlock", RWLOCK_UNLOCK},
};

/* The probes that each operation has. */
#define MUTEX_ACQUIRING [LOCK_ACQUIRE] = "mutex-acquire", [LOCK_ERROR] = "mutex-error"
#define MUTEX_BLOCKING  [LOCK_BLOCK] = "mutex-block", [LOCK_BLOCKED] = "mutex-blocked"
#define RW_ACQUIRING    [LOCK_ACQUIRE] = "rw-acquire", [LOCK_ERROR] = "rw-error"
#define RW_BLOCKING     [LOCK_BLOCK] = "rw-block", [LOCK_BLOCKED] = "rw-blocked"
static const char *const probe_names[LOCK_OPERATION_COUNT][LOCK_PROBE_COUNT] = {
    [MUTEX_LOCK] = {MUTEX_ACQUIRING,
                    MUTEX_BLOCKING, [LOCK_SPIN] = "mutex-spin", [LOCK_SPUN] = "mutex-spun"},
    [MUTEX_TRY] = {MUTEX_ACQUIRING},
    [MUTEX_UNLOCK] = {[LOCK_RELEASE] = "mutex-release", [LOCK_ERROR] = "mutex-error"},
    [MUTEX_AWAIT_CONDITION] = {MUTEX_ACQUIRING, MUTEX_BLOCKING, [LOCK_RELEASE] = "mutex-release"},
    [RWLOCK_READ] = {RW_ACQUIRING, RW_BLOCKING},
    [RWLOCK_TRY_READ] = {RW_ACQUIRING},
    [RWLOCK_WRITE] = {RW_ACQUIRING, RW_BLOCKING},
    [RWLOCK_TRY_WRITE] = {RW_ACQUIRING},
    [RWLOCK_UNLOCK] = {[LOCK_RELEASE] = "rw-release"},
};

static const char *hint_for(const char *provider)
{
    if (g_str_equal(provider, "plockstat"))
        return "write plockstat$target";
    return g_str_has_prefix(provider, "plockstat")
               ? "it needs the symbols of the locking functions of glibc or musl"
               : NULL;
}

/* Whether system calls are hooked is settled before any module is known. */
static bool start(struct d_probes *probes, GError **error G_GNUC_UNUSED)
{
    for (guint i = 0; i < probes->patterns->len; i++) {
        struct d_pattern *pattern = d_pattern_at(probes, i);
        for (size_t operation = 0; operation < LOCK_OPERATION_COUNT; operation++) {
            for (size_t probe = 0; probe < LOCK_PROBE_COUNT; probe++) {
                const char *name = probe_names[operation][probe];
                if (!name || !d_pattern_may_match(pattern, "plockstat", name))
                    continue;
                probes->has_lock_probes = true;
                probes->system.watches_futexes |=
                    probe == LOCK_BLOCK || probe == LOCK_BLOCKED || probe == LOCK_SPUN;
                pattern->hint = pattern->hint ?: hint_for(pattern->parts[PART_PROVIDER]);
            }
        }
    }
    return true;
}

static bool has_symbol(const struct symbol_table *table, const char *prefix)
{
    for (guint i = 0; i < table->symbols->len; i++)
        if (g_str_has_prefix(g_array_index(table->symbols, struct symbol, i).name, prefix))
            return true;
    return false;
}

/* Returns whether any description matches one of the function's probes. */
static bool enable_sites(struct d_probes *probes, struct d_exec *exec,
                         struct d_candidate *candidate, struct script_lock_function *function)
{
    bool is_wanted = false;
    for (size_t probe = 0; probe < LOCK_PROBE_COUNT; probe++) {
        if ((candidate->names[PART_NAME] = probe_names[function->operation][probe]))
            function->sites[probe] = d_candidate_enable(probes, exec, candidate);
        is_wanted |= function->sites[probe] != 0;
    }
    return is_wanted;
}

static void enable_function(struct d_probes *probes, struct d_exec *exec,
                            const struct client_module *module, struct d_candidate *candidate,
                            struct script_lock_function function, uint8_t *uses)
{
    ssize_t index = plan_function_at(module->plan, candidate->address - module->bias);
    uint64_t serial = module->first_function + index;
    if (index < 0 || serial >= SCRIPT_FUNCTION_LIMIT ||
        plan_function(module->plan, index).refusal || plan_refusal(module->plan) ||
        !enable_sites(probes, exec, candidate, &function))
        return;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_byte_array_append(bytes, (const void *)&function, sizeof function);
    uint32_t place = exec->site_table_size / 8;
    if (d_exec_add_sites(exec, bytes)) {
        d_exec_function_map(exec)[serial].lock_function = place;
        uses[index] = PLAN_MEASURED;
    }
}

static void choose_functions(struct d_probes *probes, struct d_exec *exec,
                             const struct client_module *module, uint8_t *uses)
{
    if (!probes->has_lock_probes)
        return;
    g_autofree char *provider = d_provider_name("plockstat", exec);
    struct d_candidate candidate = {.names = {provider, basename(binary_name(module->binary))},
                                    .is_executable = module->is_executable};
    struct symbol_table *table = symbol_table_read(module->binary, 0, UINT64_MAX);
    /* musl has one of these whether it is shared or static. Any other module with these functions
     * but without the C library's internal names only wraps them. */
    bool is_musl = has_symbol(table, "__dls3") || has_symbol(table, "__init_libc");
    guint count = is_musl || has_symbol(table, "__pthread_") ? table->symbols->len : 0;

    for (guint i = 0; i < count; i++) {
        const struct symbol *symbol = &g_array_index(table->symbols, struct symbol, i);
        for (size_t k = 0; k < G_N_ELEMENTS(lock_functions); k++) {
            if (symbol->kind != SYMBOL_FUNCTION ||
                !g_str_equal(symbol->name, lock_functions[k].name))
                continue;
            candidate.names[PART_FUNCTION] = symbol->name;
            candidate.address = module->bias + symbol->address;
            struct script_lock_function function = {.operation = lock_functions[k].operation,
                                                    .is_musl = is_musl,
                                                    .is_c11 =
                                                        g_str_has_prefix(symbol->name, "mtx_")};
            enable_function(probes, exec, module, &candidate, function, uses);
        }
    }
    symbol_table_free(table);
}

const struct d_provider d_plockstat_provider = {.start = start,
                                                .choose_functions = choose_functions};
