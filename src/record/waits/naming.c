#include "record/waits/naming.h"

#include <inttypes.h>
#include <string.h>

#include "record/waits/reasons.h"
#include "record/waits/variables.h"

/* How many of the program's functions may lie between its own kind of lock and the wait. */
enum {
    OWN_LOCK_DEPTH = 8
};

struct naming {
    struct profile *profile;
    const GArray *functions;
    bool *own;
    struct variables *variables;
    GHashTable *function_reasons; /* index -> struct reason, or NULL if its name says nothing */
    GHashTable *first_waits;      /* the key of a lock with no symbol -> struct found_wait */
    GHashTable *children;         /* the id of a thread or process -> its name */
    GHashTable *open_waits; /* the id of a thread -> its struct found_wait that had not ended */
};

static const struct profile_process *process_of(const struct naming *naming, uint32_t context)
{
    const struct profile *profile = naming->profile;
    uint32_t thread = profile_context_at(profile, context)->thread;
    return profile_process_at(profile, profile_thread_at(profile, thread)->process);
}

static const char *function_name(const struct naming *naming, uint32_t function)
{
    return profile_function_at(naming->profile, function)->name;
}

static char *lock_key(const struct naming *naming, uint32_t context, uint64_t address)
{
    return g_strdup_printf("%p %" PRIx64, (const void *)process_of(naming, context), address);
}

static void index_waits(struct naming *naming, const struct wait_table *table)
{
    for (guint i = 0; i < table->waits->len; i++) {
        struct found_wait *wait = found_wait_at(table->waits, i);
        uint32_t thread = profile_context_at(naming->profile, wait->key.place)->thread;
        if (wait->key.open_since_ns)
            g_hash_table_insert(naming->open_waits,
                                (void *)profile_thread_at(naming->profile, thread)->tid, wait);
        if (wait->key.cause.kind != WAIT_FUTEX || wait->key.cause.module)
            continue;
        g_autofree char *key = lock_key(naming, wait->key.place, wait->key.cause.address);
        const struct found_wait *first = g_hash_table_lookup(naming->first_waits, key);
        if (!first || wait->first_ns < first->first_ns)
            g_hash_table_insert(naming->first_waits, g_steal_pointer(&key), wait);
    }
}

static const char *outermost_own_name(const struct naming *naming, uint32_t index)
{
    const char *name = NULL;
    for (const struct profile_context *context; index != PROFILE_NONE; index = context->parent) {
        context = profile_context_at(naming->profile, index);
        name = naming->own[context->function] ? function_name(naming, context->function) : name;
    }
    return name;
}

/* A process goes by the last program that it ran, and a thread by the outermost own function of the
 * context in which it spent most time. */
static void name_children(struct naming *naming)
{
    const struct profile *profile = naming->profile;
    g_autofree uint32_t *heaviest = g_new0(uint32_t, profile->threads->len); /* index + 1 */
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        uint32_t *best = &heaviest[context->thread];
        if (!*best || context->wall_ns > profile_context_at(profile, *best - 1)->wall_ns)
            *best = i + 1;
    }
    for (guint i = 0; i < profile->threads->len; i++)
        g_hash_table_insert(naming->children, (void *)profile_thread_at(profile, i)->tid,
                            (char *)outermost_own_name(naming, heaviest[i] - 1));
    for (guint i = 0; i < profile->processes->len; i++)
        g_hash_table_insert(naming->children, (void *)profile_process_at(profile, i)->pid,
                            (char *)profile_process_at(profile, i)->name);
    g_hash_table_remove(naming->children, NULL);
}

struct naming *naming_new(struct profile *profile, const struct wait_table *table,
                          const GArray *functions)
{
    struct naming *naming = g_new(struct naming, 1);
    *naming = (struct naming){profile,
                              functions,
                              waits_own_functions(profile),
                              variables_new(),
                              g_hash_table_new_full(NULL, NULL, NULL, g_free),
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                              g_hash_table_new(NULL, NULL),
                              g_hash_table_new(NULL, NULL)};
    index_waits(naming, table);
    name_children(naming);
    return naming;
}

void naming_free(struct naming *naming)
{
    g_free(naming->own);
    variables_free(naming->variables);
    g_hash_table_unref(naming->function_reasons);
    g_hash_table_unref(naming->first_waits);
    g_hash_table_unref(naming->children);
    g_hash_table_unref(naming->open_waits);
    g_free(naming);
}

static const struct reason *reason_of_function(struct naming *naming, uint32_t function)
{
    struct reason *known, reason;
    void *key = GUINT_TO_POINTER(function);
    if (!g_hash_table_lookup_extended(naming->function_reasons, key, NULL, (void **)&known)) {
        known = reasons_of_function(function_name(naming, function), &reason)
                    ? g_memdup2(&reason, sizeof reason)
                    : NULL;
        g_hash_table_insert(naming->function_reasons, key, known);
    }
    return known;
}

static const struct reason *reason_of_stack(struct naming *naming, uint32_t index)
{
    const struct reason *outermost = NULL;
    for (const struct profile_context *context; index != PROFILE_NONE; index = context->parent) {
        context = profile_context_at(naming->profile, index);
        if (naming->own[context->function])
            break;
        outermost = reason_of_function(naming, context->function) ?: outermost;
    }
    return outermost;
}

static const char *waiter_of(const struct naming *naming, const struct found_wait *wait)
{
    return function_name(naming, waits_find_waiter(naming->profile, naming->own, wait->key.place));
}

/* The holder's innermost own function, or else its innermost. A runtime's thread that has been
 * blocked since an attach has no stack in the segment, but its own wait has a context. */
static const char *holder_of(const struct naming *naming, const struct found_wait *wait)
{
    const struct found_key *key = &wait->key;
    const struct found_wait *owners =
        g_hash_table_lookup(naming->open_waits, (void *)(intptr_t)wait->blocker);
    if (!key->holder_depth && owners)
        return waiter_of(naming, owners);
    const char *innermost = NULL;
    for (uint32_t i = 0; i < key->holder_depth; i++) {
        uint32_t position = key->holder[i] < naming->functions->len
                                ? g_array_index(naming->functions, uint32_t, key->holder[i])
                                : 0;
        if (position && naming->own[position - 1])
            return function_name(naming, position - 1);
        if (position && !innermost)
            innermost = function_name(naming, position - 1);
    }
    return innermost;
}

/* An address would differ from run to run. The function that first held the lock does not. */
static char *describe_unnamed_lock(const struct naming *naming, uint32_t context,
                                   const struct found_cause *cause, const char *noun)
{
    g_autofree char *key = lock_key(naming, context, cause->address);
    const struct found_wait *first = g_hash_table_lookup(naming->first_waits, key);
    if (!first)
        return g_strdup(noun);
    return g_strdup_printf("%s in %s", noun, holder_of(naming, first) ?: waiter_of(naming, first));
}

/* A runtime's own locks are one of a kind, and its threads wait on futexes of their own. */
static bool is_lock_itself(const struct naming *naming, uint32_t context, struct reason reason)
{
    const char *runtime = process_of(naming, context)->runtime;
    return g_str_equal(runtime, "native") ||
           (g_str_equal(runtime, "python") && g_strcmp0(reason.noun, "GIL") != 0);
}

static char *describe_object(struct naming *naming, uint32_t context,
                             const struct found_cause *cause, struct reason reason)
{
    if (cause->kind == WAIT_CHILD ||
        (cause->kind == WAIT_FUTEX && cause->detail == FUTEX_USE_JOIN)) {
        const char *name = g_hash_table_lookup(naming->children, (void *)cause->address);
        return name && reason.noun ? g_strdup_printf("%s %s", reason.noun, name)
                                   : g_strdup(reason.noun);
    }
    if (cause->text && !g_str_has_prefix(cause->text, "anon_inode:"))
        return g_strdup(cause->text);
    if (cause->kind != WAIT_FUTEX || !is_lock_itself(naming, context, reason))
        return g_strdup(reason.noun);
    if (cause->module)
        return variables_describe(naming->variables, cause->module, cause->address);
    return reason.reason == REASON_LOCK ? describe_unnamed_lock(naming, context, cause, reason.noun)
                                        : g_strdup(reason.noun);
}

static struct reason decide(struct naming *naming, uint32_t context,
                            const struct found_cause *cause, const struct reason *of_stack)
{
    return reasons_decide(
        cause, of_stack, process_of(naming, context)->runtime,
        cause->module ? variables_symbol(naming->variables, cause->module, cause->address) : NULL);
}

/* The holder's stack at the time is not known, so a futex may have been for anything. */
static char *describe_activity(struct naming *naming, const struct found_key *key)
{
    const struct found_cause *cause = &key->holder_cause;
    if (cause->kind == WAIT_NONE)
        return g_strdup("running");
    struct reason reason = decide(naming, key->place, cause, NULL);
    /* Runtimes sleep by waiting on a futex of the thread's own. */
    if (cause->detail == FUTEX_USE_TIMER && cause->kind == WAIT_FUTEX && !cause->module &&
        !cause->text)
        return g_strdup(wait_reason_name(REASON_SLEEP));
    bool is_known = cause->kind != WAIT_FUTEX || cause->detail || cause->module || cause->text;
    if (!is_known || reason.reason == REASON_IDLE || reason.reason == REASON_OTHER)
        return g_strdup("blocked");
    g_autofree char *object = describe_object(naming, key->place, cause, reason);
    return g_strjoin(" ", wait_reason_name(reason.reason), object, NULL);
}

static const char *syscall_name(const struct found_cause *cause)
{
#define NAME(name, kind) [SYS_##name] = #name,
    static const char *const names[] = {WAITING_SYSCALLS(NAME)};
#undef NAME
    return cause->kind < WAIT_UNKNOWN && cause->syscall < G_N_ELEMENTS(names)
               ? names[cause->syscall]
               : NULL;
}

/* The outermost of the nearest callers whose name says that it waits for a lock; or NULL. */
static const char *own_lock_above(const struct naming *naming, uint32_t index)
{
    const char *found = NULL;
    for (int depth = 0; index != PROFILE_NONE && depth < OWN_LOCK_DEPTH;) {
        const struct profile_context *context = profile_context_at(naming->profile, index);
        const char *name = function_name(naming, context->function);
        depth += naming->own[context->function];
        found = naming->own[context->function] && reasons_names_own_lock(name) ? name : found;
        index = context->parent;
    }
    return found;
}

void naming_describe(struct naming *naming, const struct found_wait *wait, struct profile_wait *row)
{
    const struct found_key *key = &wait->key;
    struct reason reason =
        decide(naming, key->place, &key->cause, reason_of_stack(naming, key->place));
    g_autofree char *object = describe_object(naming, key->place, &key->cause, reason);
    const char *own_lock = reason.reason == REASON_IDLE ? own_lock_above(naming, key->place) : NULL;
    if (own_lock) {
        g_free(object);
        object = g_strconcat("lock in ", own_lock, NULL);
        reason = (struct reason){.reason = REASON_LOCK};
    }
    row->reason = wait_reason_name(reason.reason);
    row->deadlock_tid =
        wait->is_stuck && reasons_has_owner(reason) ? WAITS_NO_THREAD : PROFILE_UNKNOWN;
    row->syscall = syscall_name(&key->cause);
    row->object = profile_intern(naming->profile, object);
    if (reason.reason == REASON_LOCK && (row->holder = holder_of(naming, wait))) {
        g_autofree char *activity =
            key->holder_depth ? describe_activity(naming, key) : g_strdup("blocked");
        row->holder_activity = profile_intern(naming->profile, activity);
    }
}
