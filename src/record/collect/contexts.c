#include "record/collect/contexts.h"

#include <math.h>

#include "profile/pair_index.h"
#include "record/collect/catalog.h"

/* Once the results are past the limit too, a subtree below this share of its thread becomes pairs.
 */
#define FOLDED_SHARE 1e-4

struct builder {
    struct results *results;
    struct recording *recording;
    struct tally *tally;
    uint32_t row;
    GHashTable *index; /* parent << 32 | function -> context + 1 */
    GHashTable *pairs; /* caller's function << 32 | function -> context + 1 */
};

GHashTable *contexts_new_index(void)
{
    return pair_index_new();
}

static void *pair_key(uint32_t high, uint32_t low)
{
    return (void *)((uint64_t)high << 32 | low);
}

static struct profile_context *context_at(const struct builder *builder, uint32_t index)
{
    return &g_array_index(builder->results->contexts, struct profile_context, index);
}

static uint32_t function_at(const struct builder *builder, uint32_t context)
{
    return context == PROFILE_NONE ? PROFILE_NONE : context_at(builder, context)->function;
}

static uint32_t child(struct builder *builder, uint32_t parent, uint32_t function)
{
    /* Rows count down from the top, so they are never the index of a parent. */
    void *key = pair_key(parent == PROFILE_NONE ? ~builder->row : parent, function);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(builder->index, key));
    if (!index) {
        struct profile_context context = {parent, builder->row, function, .calls = PROFILE_UNKNOWN};
        g_array_append_val(builder->results->contexts, context);
        index = builder->results->contexts->len;
        g_hash_table_insert(builder->index, key, GUINT_TO_POINTER(index));
    }
    return index - 1;
}

static void add_calls(struct builder *builder, uint32_t context, uint64_t calls)
{
    int64_t *total = &context_at(builder, context)->calls;
    *total = MAX(*total, 0) + (int64_t)calls;
}

static void add_time(struct builder *builder, uint32_t index, double cpu, double sys_share,
                     double blocked)
{
    struct profile_context *context = context_at(builder, index);
    int64_t whole = llround(cpu), sys = llround((double)whole * sys_share);
    context->user_ns += whole - sys;
    context->sys_ns += sys;
    context->wall_ns += whole + llround(blocked);
}

static const struct catalog_entry *entry_of(const struct builder *builder, uint32_t function)
{
    return catalog_entry_at(builder->recording->catalog, function);
}

/* A constructor is called by the loader or the C library's start-up, not by its module's other
 * code. */
static bool starts_initialization(const struct builder *builder, uint32_t caller, uint32_t function)
{
    const struct catalog_entry *callee = entry_of(builder, function);
    if (!(callee->plan_flags & PLAN_INITIALIZER))
        return false;
    if (caller == PROFILE_NONE ||
        entry_of(builder, function_at(builder, caller))->function.module != callee->function.module)
        return true;
    /* In a static program all is one module, but nothing has reached main or a constructor yet. */
    for (; caller != PROFILE_NONE; caller = context_at(builder, caller)->parent) {
        const struct catalog_entry *above = entry_of(builder, function_at(builder, caller));
        if (above->plan_flags & (PLAN_MAIN | PLAN_INITIALIZER) ||
            above->function.module != callee->function.module)
            return false;
    }
    return true;
}

static uint32_t place(struct builder *builder, uint32_t parent, uint32_t function, uint64_t calls)
{
    if (starts_initialization(builder, parent, function)) {
        parent = child(builder, parent, catalog_initialization(builder->recording, function));
        int64_t *initializations = &context_at(builder, parent)->calls;
        *initializations = MAX(*initializations, (int64_t)calls);
    }
    return child(builder, parent, function);
}

static uint32_t place_pair(struct builder *builder, uint32_t parent, uint32_t function,
                           uint64_t calls)
{
    void *key = pair_key(function_at(builder, parent), function);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(builder->pairs, key));
    if (!index) {
        index = place(builder, parent, function, calls) + 1;
        g_hash_table_insert(builder->pairs, key, GUINT_TO_POINTER(index));
    }
    return index - 1;
}

static uint32_t function_of(const struct builder *builder, const struct tally_node *node)
{
    return node->entry == PROFILE_NONE ? PROFILE_NONE
                                       : tally_function_at(builder->tally, node->entry)->function;
}

/* Returns whether any node stands for a pair. */
static bool place_nodes(struct builder *builder)
{
    struct tally *tally = builder->tally;
    guint count = tally->nodes->len;
    bool crowded = builder->results->contexts->len > builder->recording->settings.context_limit,
         pairs = false;
    g_autofree double *inclusive = g_new0(double, count);
    g_autofree bool *ran = g_new0(bool, count);
    for (guint i = count; --i;) {
        const struct tally_node *node = tally_node_at(tally, i);
        inclusive[i] += node->cpu_ns + node->blocked_ns;
        inclusive[node->parent] += inclusive[i];
        ran[i] |= node->calls || node->resumes || node->wall_ns || inclusive[i] > 0;
        ran[node->parent] |= ran[i];
    }

    tally_node_at(tally, 0)->context = PROFILE_NONE;
    for (guint i = 1; i < count; i++) {
        struct tally_node *node = tally_node_at(tally, i);
        bool folded = crowded && inclusive[i] < FOLDED_SHARE * inclusive[0];
        node->context = PROFILE_NONE;
        if (!ran[i])
            continue;
        node->context =
            (folded ? place_pair : place)(builder, tally_node_at(tally, node->parent)->context,
                                          function_of(builder, node), node->calls);
        add_calls(builder, node->context, node->calls);
        pairs |= folded || node->flags & NODE_PAIR;
    }
    return pairs;
}

/* Moves to each function without hooks the share of its caller's time that ticks found in it. */
static void move_foreign_time(struct builder *builder, const GArray *ticks)
{
    for (guint i = 0; i < ticks->len; i++) {
        const struct foreign_tick *tick = &g_array_index(ticks, struct foreign_tick, i);
        struct tally_node *node = tally_find(builder->tally, tick->node);
        double us = (double)(tick->user_us + tick->sys_us);
        if (!node || !us || node->samples.user_us < tick->user_us ||
            node->samples.sys_us < tick->sys_us)
            continue;
        double moved = node->cpu_ns * us / (double)(node->samples.user_us + node->samples.sys_us);
        add_time(builder, child(builder, node->context, tick->function), moved,
                 (double)tick->sys_us / us, 0);
        results_function(builder->results, tick->function)->estimated = true;
        if (node->entry != PROFILE_NONE)
            tally_function_at(builder->tally, node->entry)->estimated = true;
        node->cpu_ns -= moved;
        node->samples.user_us -= tick->user_us;
        node->samples.sys_us -= tick->sys_us;
    }
}

/*
 * The functions of a sampled stack below its real context, outermost first. A stack is read while
 * it changes, so one with a call that was never made is dropped.
 */
static bool spell_stack(const struct builder *builder, const struct stack_sample *stack,
                        GHashTable *edges, GArray *functions)
{
    const struct tally_node *base = tally_find(builder->tally, stack->nodes[stack->count - 1]);
    uint32_t last = base ? function_of(builder, base) : PROFILE_NONE;
    g_array_set_size(functions, 0);
    for (uint32_t i = stack->count - 1; base && i--;) {
        const struct tally_node *node = tally_find(builder->tally, stack->nodes[i]);
        if (!node || node->entry == PROFILE_NONE)
            return false;
        /* An untimed tail call has no frame of its own. */
        uint32_t caller = function_of(builder, tally_node_at(builder->tally, node->parent));
        if (caller != last && !g_hash_table_contains(edges, pair_key(last, caller)))
            return false;
        if (caller != last)
            g_array_append_val(functions, caller);
        last = function_of(builder, node);
        if (last != caller)
            g_array_append_val(functions, last);
    }
    return base;
}

/* A pair's node hangs where the pair was first seen. Its time goes to where it was sampled. */
static void move_pair_time(struct builder *builder, GHashTable *stacks)
{
    struct tally *tally = builder->tally;
    g_autoptr(GHashTable) edges = contexts_new_index();
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autofree double *sampled = g_new0(double, tally->nodes->len);
    for (guint i = 1; i < tally->nodes->len; i++) {
        const struct tally_node *node = tally_node_at(tally, i);
        g_hash_table_add(edges, pair_key(function_of(builder, tally_node_at(tally, node->parent)),
                                         function_of(builder, node)));
    }

    for (int moving = 0; moving <= 1; moving++) {
        GHashTableIter all;
        g_hash_table_iter_init(&all, stacks);
        for (struct stack_sample *stack; g_hash_table_iter_next(&all, (void **)&stack, NULL);) {
            if (!stack->ns || !spell_stack(builder, stack, edges, functions))
                continue;
            struct tally_node *node = tally_find(tally, stack->nodes[0]);
            double *left = &sampled[node - tally_node_at(tally, 0)];
            if (!moving) {
                *left += (double)stack->ns;
                continue;
            }
            uint32_t context = tally_find(tally, stack->nodes[stack->count - 1])->context;
            for (guint i = 0; i < functions->len; i++) {
                context = child(builder, context, g_array_index(functions, uint32_t, i));
                add_calls(builder, context, 0);
            }
            double share = MIN((double)stack->ns / *left, 1);
            if (context == PROFILE_NONE)
                continue;
            add_time(builder, context, node->cpu_ns * share, node->sys_share,
                     node->blocked_ns * share);
            node->cpu_ns *= 1 - share;
            node->blocked_ns *= 1 - share;
            *left -= (double)stack->ns;
        }
    }
}

void contexts_add(struct results *results, const struct thread_record *thread, struct tally *tally,
                  uint32_t row, bool shared)
{
    const struct image *image = thread->process->image;
    g_autoptr(GHashTable) index =
        shared ? g_hash_table_ref(results->shared_contexts) : contexts_new_index();
    g_autoptr(GHashTable) pairs = contexts_new_index();
    struct builder builder = {results, image->recording, tally, row, index, pairs};
    if (!tally->nodes->len)
        return;

    if (place_nodes(&builder))
        recording_note(
            image->recording,
            "There were more than %" G_GUINT64_FORMAT
            " calling contexts (--context-limit). Calls in the "
            "rest are exact for each caller and callee; their place in the tree is from samples.",
            image->recording->settings.context_limit);
    move_foreign_time(&builder, thread->foreign_ticks);
    if (g_hash_table_size(thread->samples->stacks))
        move_pair_time(&builder, thread->samples->stacks);
    for (guint i = 1; i < tally->nodes->len; i++) {
        const struct tally_node *node = tally_node_at(tally, i);
        if (node->context != PROFILE_NONE)
            add_time(&builder, node->context, node->cpu_ns, node->sys_share, node->blocked_ns);
    }

    /* A runtime's helper threads wait for most of their lives, which is not the program's time. */
    const struct tally_node *root = tally_node_at(tally, 0);
    double blocked =
        image->runtime && !recording_has_filters(image->recording) ? 0 : root->blocked_ns;
    if (root->cpu_ns + blocked >= 1)
        add_time(&builder, child(&builder, PROFILE_NONE, catalog_outside(image)), root->cpu_ns,
                 root->sys_share, blocked);
}
