#include "profile/waits.h"

#include "profile/metrics.h"
#include "profile/ownership.h"
#include "profile/pair_index.h"
#include "segment/waits.h"

const char *wait_reason_name(enum wait_reason reason)
{
    static const char *const names[REASONS] = {
        [REASON_LOCK] = "lock",   [REASON_IO] = "io",       [REASON_SLEEP] = "sleep",
        [REASON_CHILD] = "child", [REASON_IDLE] = "idle",   [REASON_FAULT] = "fault",
        [REASON_CPU] = "cpu",     [REASON_OTHER] = "other",
    };
    return names[reason];
}

/* A program that is linked statically holds these, and without debug information only their names
 * tell. */
static bool is_named_as_library(const char *name)
{
#define NAME(name, kind) #name,
    static const char *const syscalls[] = {WAITING_SYSCALLS(NAME) NULL};
#undef NAME
    static const char *const prefixes[] = {
        "__",     "_IO_",    "_dl_",    "pthread_", "sem_",  "do_futex_",
        "core::", "<core::", "alloc::", "<alloc::", "<std::"};
    static const char *const others[] = {"syscall", "start_thread", "clone", "clone3", "usleep",
                                         "sleep",   "waitpid",      "recv",  "send",   NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return g_strv_contains(syscalls, name) || g_strv_contains(others, name);
}

bool *waits_own_functions(const struct profile *profile)
{
    bool *own = ownership_of_functions(profile);
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        if (own[i] && profile_module_at(profile, function->module)->native)
            own[i] = !is_named_as_library(function->name);
    }
    return own;
}

static bool is_in_c_library(const struct profile *profile, uint32_t function)
{
    const char *name = profile_module_name(
        profile_module_at(profile, profile_function_at(profile, function)->module));
    return g_str_has_prefix(name, "libc.") || g_str_has_prefix(name, "libpthread") ||
           g_str_has_prefix(name, "ld-");
}

uint32_t waits_find_waiter(const struct profile *profile, const bool *own, uint32_t context)
{
    uint32_t fallback = PROFILE_NONE;
    for (uint32_t at = context; at != PROFILE_NONE; at = profile_context_at(profile, at)->parent) {
        uint32_t function = profile_context_at(profile, at)->function;
        if (own[function])
            return function;
        if (fallback == PROFILE_NONE && !is_in_c_library(profile, function))
            fallback = function;
    }
    return fallback == PROFILE_NONE ? profile_context_at(profile, context)->function : fallback;
}

bool waits_are_recorded(const struct profile *profile)
{
    for (guint i = 0; i < profile->runs->len; i++)
        if (profile_run_at(profile, i)->has_waits)
            return true;
    return false;
}

void waits_each(const struct profile *profile,
                void (*visit)(void *self, const struct profile_wait *wait), void *self)
{
    g_autofree int64_t *explained = g_new0(int64_t, profile->contexts->len + 1);
    for (guint i = 0; i < profile->waits->len; i++) {
        struct profile_wait wait = *profile_wait_at(profile, i);
        int64_t room_ns = waits_off_cpu_ns(profile_context_at(profile, wait.context));
        wait.wait_ns = MIN(wait.wait_ns, room_ns - explained[wait.context]);
        explained[wait.context] += wait.wait_ns;
        if (wait.wait_ns)
            visit(self, &wait);
    }
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        bool recorded =
            profile_run_at(profile, profile_run_of_thread(profile, context->thread))->has_waits;
        struct profile_wait rest = {
            .context = i,
            .reason = wait_reason_name(recorded ? REASON_CPU : REASON_OTHER),
            .object = recorded ? NULL : WAITS_NOT_RECORDED,
            .wait_ns = waits_off_cpu_ns(context) - explained[i],
            .waits = PROFILE_UNKNOWN,
            .deadlock_tid = PROFILE_UNKNOWN,
        };
        if (rest.wait_ns > 0)
            visit(self, &rest);
    }
}

struct summer {
    const struct profile *profile;
    const bool *own;
    const bool *counts; /* for each context */
    uint32_t *waiters;  /* for each context, its nearest own function, or PROFILE_NONE */
    GHashTable *index;  /* struct waits_row -> its index + 1 */
    GArray *rows;
};

static guint hash_row(const void *item)
{
    const struct waits_row *row = item;
    return row->function * 31 + g_str_hash(row->reason) + g_str_hash(row->object ?: "") * 7 +
           g_str_hash(row->holder ?: "");
}

static gboolean rows_equal(const void *a, const void *b)
{
    const struct waits_row *first = a, *second = b;
    return first->function == second->function && g_str_equal(first->reason, second->reason) &&
           g_strcmp0(first->object, second->object) == 0 &&
           g_strcmp0(first->holder, second->holder) == 0;
}

static struct waits_row *find_row(struct summer *summer, const struct profile_wait *wait)
{
    const struct profile *profile = summer->profile;
    uint32_t waiter = summer->waiters[wait->context];
    if (waiter == PROFILE_NONE)
        waiter = waits_find_waiter(profile, summer->own, wait->context);
    const struct profile_function *function = profile_function_at(profile, waiter);
    struct waits_row key = {
        waiter,       function->name, profile_module_at(profile, function->module)->path,
        wait->reason, wait->object,   .holder = wait->holder};
    guint position = GPOINTER_TO_UINT(g_hash_table_lookup(summer->index, &key));
    if (!position) {
        g_array_append_val(summer->rows, key);
        position = summer->rows->len;
        g_hash_table_insert(summer->index, g_memdup2(&key, sizeof key), GUINT_TO_POINTER(position));
    }
    return waits_row_at(summer->rows, position - 1);
}

void waits_add_part(struct waits_row *row, int64_t ns, const char *syscall,
                    const char *holder_activity)
{
    row->wait_ns += ns;
    if (ns > row->longest_part_ns) {
        row->longest_part_ns = ns;
        row->syscall = syscall;
        row->holder_activity = holder_activity;
    }
}

static void add_wait(void *self, const struct profile_wait *wait)
{
    struct summer *summer = self;
    if (!summer->counts[wait->context])
        return;
    struct waits_row *row = find_row(summer, wait);
    waits_add_part(row, wait->wait_ns, wait->syscall, wait->holder_activity);
    row->waits = row->waits < 0 || wait->waits < 0 ? PROFILE_UNKNOWN : row->waits + wait->waits;
    row->bytes += wait->bytes;
    profile_histogram_add(&row->times, &wait->times);
}

static void clear_row(void *row)
{
    profile_histogram_clear(&((struct waits_row *)row)->times);
}

static void finish_row(struct waits_row *row)
{
    if (row->waits < 0 || !row->times.buckets) {
        clear_row(row);
        row->p50_ns = row->p99_ns = row->max_ns = PROFILE_UNKNOWN;
        return;
    }
    row->max_ns = MIN(row->times.max_ns, row->wait_ns);
    row->p50_ns = MIN(metrics_percentile(&row->times, 0.5), row->max_ns);
    row->p99_ns = MIN(metrics_percentile(&row->times, 0.99), row->max_ns);
}

int waits_longest_first(const void *a, const void *b)
{
    const struct waits_row *first = a, *second = b;
    return (first->wait_ns < second->wait_ns) - (first->wait_ns > second->wait_ns);
}

GArray *waits_rows(const struct profile *profile, const bool *threads, const bool *functions)
{
    g_autofree bool *own = waits_own_functions(profile);
    g_autofree bool *counts = g_new(bool, profile->contexts->len + 1);
    g_autofree uint32_t *waiters = g_new(uint32_t, profile->contexts->len + 1);
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        bool is_root = context->parent == PROFILE_NONE;
        counts[i] =
            (!threads || threads[context->thread]) &&
            (!functions || functions[context->function] || (!is_root && counts[context->parent]));
        waiters[i] = own[context->function] ? context->function
                     : is_root              ? PROFILE_NONE
                                            : waiters[context->parent];
    }
    g_autoptr(GHashTable) index = g_hash_table_new_full(hash_row, rows_equal, g_free, NULL);
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct waits_row));
    g_array_set_clear_func(rows, clear_row);
    waits_each(profile, add_wait, &(struct summer){profile, own, counts, waiters, index, rows});
    for (guint i = 0; i < rows->len; i++)
        finish_row(waits_row_at(rows, i));
    g_array_sort(rows, waits_longest_first);
    return rows;
}

static void add_stuck_processes(const struct profile *profile, GPtrArray *deadlocks)
{
    g_autofree GPtrArray **of_process = g_new0(GPtrArray *, profile->processes->len + 1);
    for (guint i = 0; i < profile->waits->len; i++) {
        struct profile_wait *wait = profile_wait_at(profile, i);
        uint32_t thread = profile_context_at(profile, wait->context)->thread;
        GPtrArray **waits = &of_process[profile_thread_at(profile, thread)->process];
        if (wait->deadlock_tid != WAITS_NO_THREAD)
            continue;
        if (!*waits)
            g_ptr_array_add(deadlocks, *waits = g_ptr_array_new());
        g_ptr_array_add(*waits, wait);
    }
}

GPtrArray *waits_deadlocks(const struct profile *profile)
{
    GPtrArray *cycles = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) stuck = pair_table_new(); /* run and thread id -> struct profile_wait */
    for (int following = 0; following <= 1; following++) {
        for (guint i = 0; i < profile->waits->len; i++) {
            struct profile_wait *wait = profile_wait_at(profile, i);
            uint32_t thread = profile_context_at(profile, wait->context)->thread;
            uint32_t run = profile_run_of_thread(profile, thread);
            void *key = pair_key(run, (uint32_t)profile_thread_at(profile, thread)->tid);
            if (wait->deadlock_tid <= WAITS_NO_THREAD)
                continue;
            if (!following) {
                g_hash_table_insert(stuck, key, wait);
                continue;
            }
            g_autoptr(GPtrArray) cycle = g_ptr_array_new();
            for (; g_hash_table_steal_extended(stuck, key, NULL, (void **)&wait);
                 key = pair_key(run, (uint32_t)wait->deadlock_tid))
                g_ptr_array_add(cycle, wait);
            if (cycle->len)
                g_ptr_array_add(cycles, g_steal_pointer(&cycle));
        }
    }
    add_stuck_processes(profile, cycles);
    return cycles;
}
