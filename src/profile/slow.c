#include "profile/slow.h"

#include "profile/ownership.h"

/* Two calls cover the same moments if they share this much of the longer one. */
#define SAME_MOMENTS 0.7
#define WHOLE_THREAD 0.9

/* One context's inclusive time within one call. */
struct share {
    uint32_t context;
    int64_t wall_ns;
    GSList *children;
};

static void free_share(void *share)
{
    g_slist_free(((struct share *)share)->children);
    g_free(share);
}

static struct share *share_of(GHashTable *shares, uint32_t context)
{
    struct share *share = g_hash_table_lookup(shares, GUINT_TO_POINTER(context));
    if (!share) {
        share = g_memdup2(&(struct share){.context = context}, sizeof *share);
        g_hash_table_insert(shares, GUINT_TO_POINTER(context), share);
    }
    return share;
}

static bool is_below(const struct profile *profile, uint32_t context, uint32_t root)
{
    while (context != PROFILE_NONE && context > root)
        context = profile_context_at(profile, context)->parent;
    return context == root;
}

static void add_part(const struct profile *profile, GHashTable *shares, uint32_t root,
                     const struct profile_slow_part *part)
{
    /* Past the context limit, a callee may hang elsewhere in the tree. */
    if (!part->wall_ns || !is_below(profile, part->context, root))
        return;
    for (uint32_t at = part->context; at != root; at = profile_context_at(profile, at)->parent) {
        struct share *share = share_of(shares, at);
        struct share *parent = share_of(shares, profile_context_at(profile, at)->parent);
        if (!share->wall_ns)
            parent->children = g_slist_prepend(parent->children, share);
        share->wall_ns += part->wall_ns;
    }
}

static int shortest_first(const void *a, const void *b)
{
    const struct share *left = a, *right = b;
    return (left->wall_ns > right->wall_ns) - (left->wall_ns < right->wall_ns);
}

static void add_frames(const struct profile *profile, struct slow_entry *entry, GSList *parts)
{
    struct visit {
        struct share *share;
        uint32_t depth;
    };
    g_autoptr(GHashTable) shares = g_hash_table_new_full(NULL, NULL, NULL, free_share);
    g_autoptr(GArray) to_visit = g_array_new(FALSE, FALSE, sizeof(struct visit));
    for (GSList *part = parts; part; part = part->next)
        add_part(profile, shares, entry->call->context, part->data);
    struct visit visit = {share_of(shares, entry->call->context), 0};
    visit.share->wall_ns = entry->call->wall_ns;
    for (g_array_append_val(to_visit, visit); to_visit->len;) {
        visit = g_array_index(to_visit, struct visit, to_visit->len - 1);
        g_array_set_size(to_visit, to_visit->len - 1);
        struct slow_frame frame = {profile_context_at(profile, visit.share->context)->function,
                                   visit.depth, MIN(visit.share->wall_ns, entry->call->wall_ns)};
        g_array_append_val(entry->frames, frame);
        visit.share->children = g_slist_sort(visit.share->children, shortest_first);
        for (GSList *child = visit.share->children; child; child = child->next)
            g_array_append_vals(to_visit, &(struct visit){child->data, visit.depth + 1}, 1);
    }
}

static bool is_same_wait(const struct waits_row *row, const struct profile_slow_part *part)
{
    return g_str_equal(row->reason, part->reason) && g_strcmp0(row->object, part->object) == 0 &&
           g_strcmp0(row->holder, part->holder) == 0;
}

static void add_wait(GArray *waits, const struct profile_slow_part *part)
{
    guint i = 0;
    while (i < waits->len && !is_same_wait(waits_row_at(waits, i), part))
        i++;
    if (i == waits->len) {
        struct waits_row added = {PROFILE_NONE, .reason = part->reason, .object = part->object,
                                  .holder = part->holder};
        g_array_append_val(waits, added);
    }
    waits_add_part(waits_row_at(waits, i), part->wait_ns, part->syscall, part->holder_activity);
}

static void find_cause(struct slow_entry *entry, const bool *own)
{
    for (guint i = 0; i < entry->frames->len; i++) {
        const struct slow_frame *frame = slow_frame_at(entry, i);
        if (frame->depth != i || (i && frame->wall_ns <= entry->call->wall_ns / 2))
            break;
        entry->path_length++;
        if (!i || own[frame->function] || !own[entry->cause])
            entry->cause = frame->function;
    }
}

static int64_t time_in_gc(const struct profile *profile, const struct slow_entry *entry)
{
    int64_t gc_ns = 0;
    for (guint i = 0, within = UINT_MAX; i < entry->frames->len; i++) {
        const struct slow_frame *frame = slow_frame_at(entry, i);
        if (frame->depth > within)
            continue;
        bool is_gc = profile_function_at(profile, frame->function)->type == PROFILE_GC;
        within = is_gc ? frame->depth : UINT_MAX;
        gc_ns += is_gc ? frame->wall_ns : 0;
    }
    return entry->frames->len ? gc_ns : PROFILE_UNKNOWN;
}

static int slowest_first(const void *a, const void *b)
{
    const struct profile_slow_call *left = ((const struct slow_entry *)a)->call,
                                   *right = ((const struct slow_entry *)b)->call;
    if (left->wall_ns != right->wall_ns)
        return left->wall_ns > right->wall_ns ? -1 : 1;
    return (left->context > right->context) - (left->context < right->context);
}

static bool cover_same_moments(const struct slow_entry *longer, const struct slow_entry *shorter)
{
    const struct profile_slow_call *a = longer->call, *b = shorter->call;
    int64_t shared_ns =
        MIN(a->start_ns + a->wall_ns, b->start_ns + b->wall_ns) - MAX(a->start_ns, b->start_ns);
    return longer->thread == shorter->thread && longer->function != shorter->function &&
           (double)shared_ns >= SAME_MOMENTS * (double)a->wall_ns;
}

static void mark_entries(const struct profile *profile, GArray *entries, const bool *own)
{
    g_autofree int64_t *calls = g_new0(int64_t, profile->functions->len + 1);
    g_autofree int64_t *thread_ns = g_new0(int64_t, profile->threads->len + 1);
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        calls[context->function] += MAX(context->calls, 0);
        thread_ns[context->thread] += context->wall_ns;
    }
    g_autofree int *merits = g_new(int, entries->len + 1);
    for (guint i = 0; i < entries->len; i++) {
        struct slow_entry *entry = slow_entry_at(entries, i);
        double wall_ns = (double)entry->call->wall_ns;
        bool repeats = calls[entry->function] > profile->processes->len;
        entry->spans_thread =
            !repeats && wall_ns >= WHOLE_THREAD * (double)thread_ns[entry->thread];
        merits[i] = entry->spans_thread ? -1 : 2 * own[entry->function] + repeats;
        for (guint j = i;
             j-- && wall_ns >= SAME_MOMENTS * (double)slow_entry_at(entries, j)->call->wall_ns;) {
            struct slow_entry *longer = slow_entry_at(entries, j);
            bool is_outer = entry->call->context < longer->call->context;
            if (cover_same_moments(longer, entry))
                (merits[i] * 2 + is_outer > merits[j] * 2 ? longer : entry)->is_echo = true;
        }
    }
}

static void clear_entry(void *entry)
{
    g_array_unref(((struct slow_entry *)entry)->frames);
    g_array_unref(((struct slow_entry *)entry)->waits);
}

GArray *slow_entries_new(const struct profile *profile)
{
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(struct slow_entry));
    g_array_set_clear_func(entries, clear_entry);
    g_autofree bool *own = ownership_of_functions(profile);
    g_autofree GSList **parts = g_new0(GSList *, profile->slow_calls->len + 1);
    g_autofree GSList **waits = g_new0(GSList *, profile->slow_calls->len + 1);
    for (guint i = 0; i < profile->slow_parts->len; i++) {
        struct profile_slow_part *part = profile_slow_part_at(profile, i);
        GSList **list = part->reason ? &waits[part->call] : &parts[part->call];
        *list = g_slist_prepend(*list, part);
    }
    for (guint i = 0; i < profile->slow_calls->len; i++) {
        const struct profile_slow_call *call = profile_slow_call_at(profile, i);
        const struct profile_context *context = profile_context_at(profile, call->context);
        struct slow_entry entry = {call,
                                   context->function,
                                   context->thread,
                                   g_array_new(FALSE, FALSE, sizeof(struct slow_frame)),
                                   .cause = PROFILE_NONE,
                                   .waits = g_array_new(FALSE, FALSE, sizeof(struct waits_row))};
        if (parts[i])
            add_frames(profile, &entry, parts[i]);
        for (GSList *wait = waits[i]; wait; wait = wait->next)
            add_wait(entry.waits, wait->data);
        g_array_sort(entry.waits, waits_longest_first);
        g_slist_free(parts[i]);
        g_slist_free(waits[i]);
        find_cause(&entry, own);
        entry.gc_ns = time_in_gc(profile, &entry);
        g_array_append_val(entries, entry);
    }
    g_array_sort(entries, slowest_first);
    mark_entries(profile, entries, own);
    return entries;
}

GArray *slow_stack_of(const struct profile *profile, const struct slow_entry *entry)
{
    GArray *stack = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t at = entry->call->context; at != PROFILE_NONE;
         at = profile_context_at(profile, at)->parent)
        g_array_prepend_val(stack, profile_context_at(profile, at)->function);
    return stack;
}

guint slow_main_waits(const struct slow_entry *entry)
{
    guint count = 0;
    while (count < entry->waits->len &&
           waits_row_at(entry->waits, count)->wait_ns >= entry->call->wall_ns / SLOW_SMALLEST_SHARE)
        count++;
    return count;
}
