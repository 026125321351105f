/*
 * Samples and instruction counts are known for a function as a whole, and not for each of its
 * contexts. So every context of a host is divided in the same proportions: its CPU time by the
 * frames' samples, and the frames' calls by its own calls. Time off the processor goes to the frame
 * that makes system calls. Where there is none it was a wait for a processor, and follows the
 * samples. A frame gets a context only where it has time, calls or a callee.
 */
#include "views/inlined/inlined.h"

#include "profile/metrics.h"
#include "profile/pair_index.h"
#include "views/inlined/frames.h"
#include "views/selection.h"

struct host {
    struct inlined_frames *frames; /* or NULL */
    int64_t weight, weight_before; /* of all its contexts, and of those that have been divided */
};

struct expansion {
    const struct profile *from;
    struct profile *to;
    struct host *hosts;    /* for each function of `from` */
    GHashTable *functions; /* "MODULE NAME" -> index + 1 */
    GHashTable *contexts;  /* pairs of a host's new context and a frame */
    GHashTable *uncounted; /* the functions with a copy whose calls are unknown */
};

static char *key_of(uint32_t module, const char *name)
{
    return g_strdup_printf("%u %s", module, name);
}

/* A function that is also called in the ordinary way has one row for both. */
static uint32_t function_of(struct expansion *e, uint32_t host, uint32_t frame_index)
{
    if (!frame_index)
        return host;
    const struct inlined_frame *frame = inlined_frame_at(e->hosts[host].frames, frame_index);
    uint32_t module = profile_function_at(e->from, host)->module;
    g_autofree char *key = key_of(module, frame->name);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(e->functions, key)) - 1;
    if (index != PROFILE_NONE)
        return index;
    struct profile_function function = {
        .module = module,
        .name = frame->name,
        .source = frame->file == PROFILE_NONE
                      ? NULL
                      : listings_file_at(e->from->listings, frame->file)->path,
        .line = frame->line,
        .instructions = PROFILE_UNKNOWN};
    g_array_append_val(e->to->functions, function);
    g_hash_table_insert(e->functions, g_steal_pointer(&key),
                        GUINT_TO_POINTER(e->to->functions->len));
    return e->to->functions->len - 1;
}

/* The context of a frame below a context of its host. It is made if it is new. */
static uint32_t context_of(struct expansion *e, uint32_t host_context, uint32_t frame_index)
{
    void *key = pair_key(host_context, frame_index);
    uint32_t known = GPOINTER_TO_UINT(g_hash_table_lookup(e->contexts, key));
    if (!frame_index || known)
        return frame_index ? known : host_context;
    struct profile_context host = *profile_context_at(e->to, host_context);
    const struct inlined_frames *frames = e->hosts[host.function].frames;
    const struct inlined_frame *frame = inlined_frame_at(frames, frame_index);
    struct profile_context context = {context_of(e, host_context, frame->parent), host.thread,
                                      function_of(e, host.function, frame_index),
                                      .calls = MIN(frames->listing->executed, 0)};
    g_array_append_val(e->to->contexts, context);
    g_hash_table_insert(e->contexts, key, GUINT_TO_POINTER(e->to->contexts->len - 1));

    /* The latencies of the calls that were not inlined would pass for those of all. */
    struct profile_function *function = profile_function_at(e->to, context.function);
    function->estimated = true;
    profile_histogram_clear(&function->inclusive);
    profile_histogram_clear(&function->exclusive);
    if (context.calls < 0)
        g_hash_table_add(e->uncounted, GUINT_TO_POINTER(context.function));
    return e->to->contexts->len - 1;
}

/* The share of `whole` for a part that follows others. Such shares add up to the whole exactly. */
static int64_t share(int64_t whole, int64_t before, int64_t part, int64_t all)
{
    return all > 0
               ? (int64_t)((__int128)whole * (before + part) / all - (__int128)whole * before / all)
               : 0;
}

static int64_t weight_of(const struct profile_context *context)
{
    return MAX(context->calls, 1);
}

static void divide(struct expansion *e, uint32_t index)
{
    const struct profile_context whole = *profile_context_at(e->to, index);
    struct host *host = &e->hosts[whole.function];
    int64_t all = host->frames->listing->samples, before = 0;
    int64_t off_cpu_ns = MAX(whole.wall_ns - whole.user_ns - whole.sys_ns, 0);
    uint32_t waiter = host->frames->system_caller;
    for (uint32_t i = 1; i < host->frames->frames->len; i++) {
        const struct inlined_frame *frame = inlined_frame_at(host->frames, i);
        int64_t user_ns = share(whole.user_ns, before, frame->samples, all);
        int64_t sys_ns = share(whole.sys_ns, before, frame->samples, all);
        int64_t calls =
            share(MAX(frame->calls, 0), host->weight_before, weight_of(&whole), host->weight);
        int64_t wall_ns = user_ns + sys_ns +
                          (waiter == PROFILE_NONE ? share(off_cpu_ns, before, frame->samples, all)
                                                  : (i == waiter) * off_cpu_ns);
        before += frame->samples;
        if (!wall_ns && !calls)
            continue;
        uint32_t part_index = context_of(e, index, i);
        struct profile_context *part = profile_context_at(e->to, part_index);
        struct profile_context *rest = profile_context_at(e->to, index);
        part->calls += calls;
        rest->user_ns -= part->user_ns = user_ns;
        rest->sys_ns -= part->sys_ns = sys_ns;
        rest->wall_ns -= part->wall_ns = MIN(wall_ns, rest->wall_ns);
    }
    host->weight_before += weight_of(&whole);
    if (profile_context_at(e->to, index)->wall_ns != whole.wall_ns) {
        profile_function_at(e->to, whole.function)->estimated = true;
        profile_histogram_clear(&profile_function_at(e->to, whole.function)->exclusive);
    }
}

/* Waits follow the time off the processor. This changes `indexes`. */
static void expand_waits(struct expansion *e, uint32_t *indexes)
{
    for (guint i = 0; i < e->from->contexts->len; i++) {
        const struct inlined_frames *frames =
            e->hosts[profile_context_at(e->from, i)->function].frames;
        void *key = pair_key(indexes[i], frames ? frames->system_caller : 0);
        indexes[i] = GPOINTER_TO_UINT(g_hash_table_lookup(e->contexts, key)) ?: indexes[i];
    }
    profile_copy_waits(e->to, e->from, indexes);
}

static void expand_contexts(struct expansion *e)
{
    g_autofree uint32_t *indexes = g_new(uint32_t, e->from->contexts->len + 1);
    for (guint i = 0; i < e->from->contexts->len; i++) {
        struct profile_context context = *profile_context_at(e->from, i);
        if (context.parent != PROFILE_NONE) {
            const struct inlined_frames *frames =
                e->hosts[profile_context_at(e->from, context.parent)->function].frames;
            context.parent = context_of(e, indexes[context.parent],
                                        frames ? inlined_frames_caller_of(frames, &context) : 0);
        }
        indexes[i] = g_array_append_val(e->to->contexts, context)->len - 1;
        if (e->hosts[context.function].frames)
            divide(e, indexes[i]);
    }
    g_array_append_vals(e->to->slow_calls, e->from->slow_calls->data, e->from->slow_calls->len);
    g_array_append_vals(e->to->slow_parts, e->from->slow_parts->data, e->from->slow_parts->len);
    for (guint i = 0; i < e->to->slow_calls->len; i++)
        profile_slow_call_at(e->to, i)->context = indexes[profile_slow_call_at(e->to, i)->context];
    for (guint i = 0; i < e->to->slow_parts->len; i++)
        profile_slow_part_at(e->to, i)->context = indexes[profile_slow_part_at(e->to, i)->context];
    expand_waits(e, indexes);
    for (guint i = 0; i < e->to->contexts->len; i++) {
        struct profile_context *context = profile_context_at(e->to, i);
        if (g_hash_table_contains(e->uncounted, GUINT_TO_POINTER(context->function)))
            context->calls = PROFILE_UNKNOWN;
    }
}

static void hand_over_instructions(struct expansion *e, uint32_t host)
{
    const struct inlined_frames *frames = e->hosts[host].frames;
    for (unsigned i = 0; i < frames->listing->instructions->len; i++) {
        const struct listing_instruction *from = listing_instruction_at(frames->listing, i);
        if (!from->samples && from->executed <= 0)
            continue;
        struct profile_instruction instruction = {function_of(e, host, frames->of_instruction[i]),
                                                  from->address, from->samples, from->executed,
                                                  from->taken};
        g_array_append_val(e->to->instructions, instruction);
        int64_t *own = &profile_function_at(e->to, instruction.function)->instructions;
        int64_t *hosts = &profile_function_at(e->to, host)->instructions;
        if (from->executed > 0 && *hosts >= from->executed) {
            *hosts -= from->executed;
            *own = metrics_add_known(*own, from->executed);
        }
    }
}

static int compare_instructions(const void *left, const void *right)
{
    const struct profile_instruction *a = left, *b = right;
    return a->function != b->function ? (a->function > b->function) - (a->function < b->function)
                                      : (a->address > b->address) - (a->address < b->address);
}

static void expand_instructions(struct expansion *e)
{
    for (guint i = 0; i < e->from->instructions->len; i++)
        if (!e->hosts[profile_instruction_at(e->from, i)->function].frames)
            g_array_append_vals(e->to->instructions, profile_instruction_at(e->from, i), 1);
    for (guint i = 0; i < e->from->functions->len; i++)
        if (e->hosts[i].frames)
            hand_over_instructions(e, i);
    g_array_sort(e->to->instructions, compare_instructions);
}

struct profile *inlined_expand(const struct profile *profile)
{
    g_autofree struct host *hosts = g_new0(struct host, profile->functions->len + 1);
    g_autoptr(GHashTable) functions = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) contexts = pair_table_new(), uncounted = g_hash_table_new(NULL, NULL);
    g_autoptr(lister_t) lister = lister_new(profile);
    struct expansion e = {profile,  profile_new_like(profile), hosts, functions, contexts,
                          uncounted};
    for (guint i = 0; i < profile->contexts->len; i++)
        hosts[profile_context_at(profile, i)->function].weight +=
            weight_of(profile_context_at(profile, i));
    for (guint i = 0; i < profile->functions->len; i++) {
        const struct profile_function *function = profile_function_at(profile, i);
        if (!hosts[i].weight || function->type != PROFILE_FUNC)
            continue;
        hosts[i].frames = inlined_frames_new(lister, i);
        g_hash_table_insert(functions, key_of(function->module, function->name),
                            GUINT_TO_POINTER(i + 1));
    }
    expand_contexts(&e);
    expand_instructions(&e);
    g_array_append_vals(e.to->lines, profile->lines->data, profile->lines->len);
    for (guint i = 0; i < profile->functions->len; i++)
        g_clear_pointer(&hosts[i].frames, inlined_frames_free);
    return e.to;
}

static bool is_inlined(const struct listings_function *kept, uint64_t address)
{
    for (guint i = 0; kept && i < kept->parts->len; i++) {
        const struct listings_part *part = listings_part_at(kept, i);
        uint64_t offset = address - part->address;
        for (guint row = part->rows->len; offset < g_bytes_get_size(part->bytes) && row--;)
            if (listings_row_at(part, row)->offset <= offset)
                return listings_row_at(part, row)->inlining != PROFILE_NONE;
    }
    return false;
}

double inlined_share(const struct profile *profile)
{
    double all = 0, inlined = 0;
    for (guint i = 0; i < profile->instructions->len; i++) {
        const struct profile_instruction *instruction = profile_instruction_at(profile, i);
        all += (double)MAX(instruction->samples, 0);
        if (instruction->samples > 0 &&
            is_inlined(listings_find_function(profile->listings, instruction->function),
                       instruction->address))
            inlined += (double)instruction->samples;
    }
    return all > 0 ? inlined / all : 0;
}

bool inlined_mark_hosts(const struct profile *profile, const char *pattern, bool *marks)
{
    g_autoptr(profile_t) expanded = inlined_expand(profile);
    g_autofree bool *named = g_new0(bool, expanded->functions->len + 1);
    bool found = false;
    selection_mark_functions(expanded, pattern, named);
    for (guint i = 0; i < expanded->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(expanded, i);
        if (!named[context->function])
            continue;
        while (context->function >= profile->functions->len)
            context = profile_context_at(expanded, context->parent);
        found = marks[context->function] = true;
    }
    return found;
}
