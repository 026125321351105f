#include "record/collect/slowest.h"

#include "record/waits/slow_waits.h"

/* A profile keeps this many calls, apart from those of watched functions. */
enum {
    MAX_CALLS = 1000
};

struct kept_call {
    struct profile_slow_call call;
    GArray *parts;                      /* struct profile_slow_part, without their `call` */
    GArray *waits;                      /* see record/waits/slow_waits.h */
    const struct snapshot_call *source; /* in place of those two, while a thread's are chosen */
    bool is_watched;
    guint rank; /* among its function's */
};

struct slowest {
    GHashTable *functions; /* catalog index -> GArray of struct kept_call, slowest first */
};

#define kept_at(calls, i) (&g_array_index(calls, struct kept_call, i))

struct slowest *slowest_new(void)
{
    struct slowest *slowest = g_new(struct slowest, 1);
    slowest->functions = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return slowest;
}

void slowest_free(struct slowest *slowest)
{
    g_hash_table_unref(slowest->functions);
    g_free(slowest);
}

static void clear_call(void *call)
{
    g_clear_pointer(&((struct kept_call *)call)->parts, g_array_unref);
    g_clear_pointer(&((struct kept_call *)call)->waits, g_array_unref);
}

/* Takes over the call's parts and waits. */
static void keep(struct slowest *slowest, void *function, struct kept_call added)
{
    GArray *calls = g_hash_table_lookup(slowest->functions, function);
    if (!calls) {
        calls = g_array_new(FALSE, FALSE, sizeof added);
        g_array_set_clear_func(calls, clear_call);
        g_hash_table_insert(slowest->functions, function, calls);
    }
    guint rank = 0;
    while (rank < calls->len && kept_at(calls, rank)->call.wall_ns >= added.call.wall_ns)
        rank++;
    g_array_insert_val(calls, rank, added);
    g_array_set_size(calls, MIN(calls->len, SLOWEST_CALLS));
}

void slowest_add_all(struct slowest *slowest, const struct slowest *others)
{
    GHashTableIter all;
    g_hash_table_iter_init(&all, others->functions);
    for (void *function, *calls; g_hash_table_iter_next(&all, &function, &calls);) {
        for (guint i = 0; i < ((GArray *)calls)->len; i++) {
            g_array_ref(kept_at((GArray *)calls, i)->parts);
            g_array_ref(kept_at((GArray *)calls, i)->waits);
            keep(slowest, function, *kept_at((GArray *)calls, i));
        }
    }
}

static GArray *parts_of(const struct thread_snapshot *snapshot, const struct snapshot_call *call)
{
    GArray *parts = g_array_new(FALSE, FALSE, sizeof(struct profile_slow_part));
    double polled_ns = 0;
    for (guint i = 0; call->parts && i < call->parts->len; i++)
        polled_ns += (double)g_array_index(call->parts, struct call_part, i).ns;
    /* Polls know only the last stretch of a call that was suspended. */
    double known_ns = MIN((double)call->wall_ns, (double)(call->end_ns - call->start_ns));
    for (guint i = 0; call->parts && i < call->parts->len; i++) {
        struct call_part from = g_array_index(call->parts, struct call_part, i);
        const struct snapshot_node *node = snapshot_find(snapshot, from.node);
        struct profile_slow_part part = {.context = node ? node->context : PROFILE_NONE,
                                         .wall_ns =
                                             (int64_t)((double)from.ns / polled_ns * known_ns)};
        if (part.context != PROFILE_NONE)
            g_array_append_val(parts, part);
    }
    return parts;
}

/* The calls have their sources, and no parts or waits. */
static struct slowest *slowest_of_thread(const struct thread_snapshot *snapshot, uint64_t origin_ns)
{
    struct slowest *slowest = slowest_new();
    for (guint i = 0; i < snapshot->slow_calls->len; i++) {
        const struct snapshot_call *from =
            &g_array_index(snapshot->slow_calls, struct snapshot_call, i);
        const struct snapshot_node *node = snapshot_find(snapshot, from->node);
        if (!node || node->entry == PROFILE_NONE || node->context == PROFILE_NONE ||
            from->start_ns < origin_ns || from->end_ns < from->start_ns ||
            from->end_ns - origin_ns > INT64_MAX >> 12 || from->stopped_ns > INT64_MAX >> 12 ||
            from->stopped_ns < 0)
            continue;
        const struct snapshot_function *function = snapshot_function_of(snapshot, node);
        struct profile_slow_call call = {
            .context = node->context,
            .start_ns = (int64_t)(from->start_ns - origin_ns),
            .wall_ns = from->wall_ns,
            .cpu_ns =
                from->off_cpu_ns < 0 ? PROFILE_UNKNOWN : MAX(from->wall_ns - from->off_cpu_ns, 0),
            .stopped_ns = from->stopped_ns,
            .estimated = !from->is_timed,
        };
        keep(slowest, GUINT_TO_POINTER(function->function),
             (struct kept_call){call, .source = from, function->id & FUNCTION_WATCHED});
    }
    return slowest;
}

/* A function's slowest call is worth more than its tenth, but a long call more than a short one. */
static int compare_worth(const void *a, const void *b)
{
    const struct kept_call *left = a, *right = b;
    int64_t first = left->call.wall_ns / (left->rank + 1),
            second = right->call.wall_ns / (right->rank + 1);
    if (left->is_watched != right->is_watched)
        return right->is_watched - left->is_watched;
    return (first < second) - (first > second);
}

/* The calls that a profile keeps, in its order. Their parts and waits are borrowed. */
static GArray *choose(const struct slowest *slowest)
{
    GArray *all = g_array_new(FALSE, FALSE, sizeof(struct kept_call));
    GHashTableIter functions;
    g_hash_table_iter_init(&functions, slowest->functions);
    for (GArray *calls; g_hash_table_iter_next(&functions, NULL, (void **)&calls);) {
        for (guint i = 0; i < calls->len; i++) {
            g_array_append_vals(all, kept_at(calls, i), 1);
            kept_at(all, all->len - 1)->rank = i;
        }
    }
    g_array_sort(all, compare_worth);
    guint count = 0;
    for (guint others = 0; count < all->len && others < MAX_CALLS; count++)
        others += !kept_at(all, count)->is_watched;
    return g_array_set_size(all, count);
}

/* A call that is not chosen among its thread's will not be among those of all threads. */
void slowest_add_thread(struct slowest *slowest, const struct thread_snapshot *snapshot,
                        uint64_t origin_ns)
{
    g_autoptr(GHashTable) records = found_waits_by_record(snapshot->waits);
    struct slowest *own = slowest_of_thread(snapshot, origin_ns);
    g_autoptr(GArray) chosen = choose(own);
    for (guint i = 0; i < chosen->len; i++) {
        struct kept_call call = *kept_at(chosen, i);
        const struct snapshot_call *from = g_steal_pointer(&call.source);
        const struct snapshot_node *node = snapshot_find(snapshot, from->node);
        call.parts = parts_of(snapshot, from);
        call.waits = slow_waits_of(snapshot, records, from);
        keep(slowest, GUINT_TO_POINTER(snapshot_function_of(snapshot, node)->function), call);
    }
    slowest_free(own);
}

void slowest_add_to_profile(const struct slowest *slowest, struct profile *profile)
{
    g_autoptr(GArray) all = choose(slowest);
    for (guint i = 0; i < all->len; i++) {
        const struct kept_call *kept = kept_at(all, i);
        g_array_append_val(profile->slow_calls, kept->call);
        for (guint j = 0; j < kept->parts->len; j++) {
            struct profile_slow_part part = g_array_index(kept->parts, struct profile_slow_part, j);
            part.call = i;
            g_array_append_val(profile->slow_parts, part);
        }
    }
}

void slowest_add_waits(const struct slowest *slowest, struct profile *profile,
                       const struct wait_table *table, const GArray *named)
{
    g_autoptr(GArray) all = choose(slowest);
    for (guint i = 0; i < all->len; i++)
        slow_waits_add(profile, i, kept_at(all, i)->waits, table, named);
}
