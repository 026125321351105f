#include "record/collect/contexts.h"

#include "profile/child_index.h"
#include "record/collect/line_samples.h"
#include "record/collect/sampled_paths.h"
#include "sample/sampler.h"

/* Once the results are past the limit too, a subtree below this share of its thread becomes pairs.
 */
#define FOLDED_SHARE 1e-4

struct builder {
    struct results *results;

    struct thread_snapshot *snapshot;
    uint32_t row;
    struct child_index *index; /* of contexts, by parent and function */
    struct pair_index *pairs;  /* of contexts, by the caller's function and their own */
};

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
    GArray *contexts = builder->results->contexts;
    uint32_t index = child_index_get(
        builder->index, parent == PROFILE_NONE ? ~builder->row : parent, function, contexts->len);
    if (index == contexts->len) {
        struct profile_context context = {parent, builder->row, function, .calls = PROFILE_UNKNOWN};
        g_array_append_val(contexts, context);
    }
    return index;
}

static void add_calls(struct builder *builder, uint32_t context, uint64_t calls)
{
    int64_t *total = &context_at(builder, context)->calls;
    *total = MAX(*total, 0) + (int64_t)calls;
}

/* Times are never negative, and llround is a call into the C library. */
static int64_t nearest(double ns)
{
    return (int64_t)(ns + 0.5);
}

static void add_time(struct builder *builder, uint32_t index, double cpu, double sys_share,
                     double blocked)
{
    struct profile_context *context = context_at(builder, index);
    int64_t whole = nearest(cpu), sys = nearest((double)whole * sys_share);
    context->user_ns += whole - sys;
    context->sys_ns += sys;
    context->wall_ns += whole + nearest(blocked);
}

static const struct catalog_entry *entry_of(const struct builder *builder, uint32_t function)
{
    return catalog_entry_at(builder->results->catalog, function);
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
        parent =
            child(builder, parent, catalog_initialization(builder->results->catalog, function));
        int64_t *initializations = &context_at(builder, parent)->calls;
        *initializations = MAX(*initializations, (int64_t)calls);
    }
    return child(builder, parent, function);
}

static uint32_t place_pair(struct builder *builder, uint32_t parent, uint32_t function,
                           uint64_t calls)
{
    uint32_t caller = function_at(builder, parent);
    uint32_t index = pair_index_find(builder->pairs, caller, function);
    return index != PROFILE_NONE ? index
                                 : pair_index_get(builder->pairs, caller, function,
                                                  place(builder, parent, function, calls));
}

static uint32_t function_of(const struct builder *builder, const struct snapshot_node *node)
{
    return node->entry == PROFILE_NONE
               ? PROFILE_NONE
               : snapshot_function_at(builder->snapshot, node->entry)->function;
}

/* Returns whether any node stands for a pair. */
static bool place_nodes(struct builder *builder)
{
    struct thread_snapshot *snapshot = builder->snapshot;
    guint count = snapshot->nodes->len;
    bool crowded = builder->results->contexts->len > builder->results->run->settings.context_limit,
         pairs = false;
    g_autofree double *inclusive = g_new0(double, count);
    g_autofree bool *ran = g_new0(bool, count);
    for (guint i = count; --i;) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        inclusive[i] += node->cpu_ns + node->blocked_ns;
        inclusive[node->parent] += inclusive[i];
        ran[i] |= node->calls || node->details->resumes || node->wall_ns || inclusive[i] > 0;
        ran[node->parent] |= ran[i];
    }

    snapshot_node_at(snapshot, 0)->context = PROFILE_NONE;
    for (guint i = 1; i < count; i++) {
        struct snapshot_node *node = snapshot_node_at(snapshot, i);
        bool folded = crowded && inclusive[i] < FOLDED_SHARE * inclusive[0];
        node->context = PROFILE_NONE;
        if (!ran[i])
            continue;
        node->context = (folded ? place_pair
                                : place)(builder, snapshot_node_at(snapshot, node->parent)->context,
                                         function_of(builder, node), node->calls);
        if (!(node->flags & NODE_UNCOUNTED))
            add_calls(builder, node->context, node->calls);
        context_at(builder, node->context)->suspended_ns += (int64_t)node->details->suspended_ns;
        pairs |= folded || node->flags & NODE_PAIR;
    }
    return pairs;
}

/*
 * The functions of a sampled stack below its real context, outermost first. A stack is read while
 * it changes, so one with a call that was never made is dropped.
 */
static bool spell_stack(const struct builder *builder, const struct stack_sample *stack,
                        const struct pair_index *edges, GArray *functions)
{
    const struct snapshot_node *base =
        snapshot_find(builder->snapshot, stack->nodes[stack->count - 1]);
    uint32_t last = base ? function_of(builder, base) : PROFILE_NONE;
    g_array_set_size(functions, 0);
    for (uint32_t i = stack->count - 1; base && i--;) {
        const struct snapshot_node *node = snapshot_find(builder->snapshot, stack->nodes[i]);
        if (!node || node->entry == PROFILE_NONE)
            return false;
        uint32_t function = function_of(builder, node);
        /* An untimed tail call takes over its caller's frame, so that one is missing. */
        if (pair_index_find(edges, last, function) == PROFILE_NONE) {
            uint32_t caller =
                function_of(builder, snapshot_node_at(builder->snapshot, node->parent));
            if (pair_index_find(edges, last, caller) == PROFILE_NONE)
                return false;
            g_array_append_val(functions, caller);
        }
        if (function != last)
            g_array_append_val(functions, function);
        last = function;
    }
    return base;
}

/* The time of all the pairs that lead to one function. */
struct pooled {
    double cpu_ns, sys_ns, blocked_ns, polled_ns;
};

static void pool_pair_time(struct thread_snapshot *snapshot, struct pooled *pools)
{
    for (guint i = 1; i < snapshot->nodes->len; i++) {
        struct snapshot_node *node = snapshot_node_at(snapshot, i);
        struct pooled *pool = &pools[node->entry];
        if (!(node->flags & NODE_PAIR) || !pool->polled_ns)
            continue;
        pool->cpu_ns += node->cpu_ns;
        pool->sys_ns += node->cpu_ns * node->sys_share;
        /* Its recorded waits stay, with the rows that explain them. */
        double waited_ns = MIN((double)node->details->waited_ns, node->blocked_ns);
        pool->blocked_ns += node->blocked_ns - waited_ns;
        node->cpu_ns = 0;
        node->blocked_ns = waited_ns;
    }
}

/* A pair's node hangs where the pair was first seen. Its time goes to where polls found it. */
static void move_pair_time(struct builder *builder, GHashTable *stacks)
{
    struct thread_snapshot *snapshot = builder->snapshot;
    g_autoptr(pair_index_t) edges = pair_index_new(0);
    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autofree struct pooled *pools = g_new0(struct pooled, snapshot->functions->len + 1);
    for (guint i = 1; i < snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        pair_index_get(edges, function_of(builder, snapshot_node_at(snapshot, node->parent)),
                       function_of(builder, node), i);
    }

    for (int moving = 0; moving <= 1; moving++) {
        GHashTableIter all;
        g_hash_table_iter_init(&all, stacks);
        for (struct stack_sample *stack; g_hash_table_iter_next(&all, (void **)&stack, NULL);) {
            if (!stack->ns || !spell_stack(builder, stack, edges, functions) || !functions->len)
                continue;
            struct pooled *pool = &pools[snapshot_find(snapshot, stack->nodes[0])->entry];
            if (!moving) {
                pool->polled_ns += (double)stack->ns;
                continue;
            }
            uint32_t context = snapshot_find(snapshot, stack->nodes[stack->count - 1])->context;
            for (guint i = 0; i < functions->len; i++) {
                context = child(builder, context, g_array_index(functions, uint32_t, i));
                add_calls(builder, context, 0);
            }
            double share = (double)stack->ns / pool->polled_ns;
            add_time(builder, context, pool->cpu_ns * share,
                     pool->cpu_ns > 0 ? pool->sys_ns / pool->cpu_ns : 0, pool->blocked_ns * share);
        }
        if (!moving)
            pool_pair_time(snapshot, pools);
    }
}

static bool has_called_method(const struct builder *builder)
{
    for (guint i = 0; i < builder->snapshot->functions->len; i++)
        if (entry_of(builder, snapshot_function_at(builder->snapshot, i)->function)
                ->function.type == PROFILE_FUNC)
            return true;
    return false;
}

static void add_tree(struct results *results, const struct thread_record *thread,
                     struct thread_snapshot *snapshot, uint32_t row, bool shared)
{
    const struct exec_state *exec = thread->process->exec;
    g_autoptr(child_index_t) index =
        shared ? NULL : child_index_new(results->contexts->len, snapshot->nodes->len);
    g_autoptr(pair_index_t) pairs = pair_index_new(0);
    struct builder builder = {results, snapshot, row, index ?: results->shared_contexts, pairs};
    if (!snapshot->nodes->len)
        return;

    results_expect_contexts(results, snapshot->nodes->len);
    if (place_nodes(&builder))
        notes_add(
            exec->run->notes,
            "There were more than %" G_GUINT64_FORMAT
            " calling contexts (--context-limit). Calls in the "
            "rest are exact for each caller and callee; their place in the tree is from samples.",
            exec->run->settings.context_limit);
    if (g_hash_table_size(thread->samples->stacks))
        move_pair_time(&builder, thread->samples->stacks);
    for (guint i = 1; i < snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        if (node->context != PROFILE_NONE)
            add_time(&builder, node->context, node->cpu_ns, node->sys_share, node->blocked_ns);
    }

    /* A runtime's helper threads wait for most of their lives, which is not the program's time.
     * With a filter the program's own threads wait outside any row too. Those are the ones that
     * have made a measured call. */
    struct snapshot_node *root = snapshot_node_at(snapshot, 0);
    bool is_programs =
        !exec->runtime || (run_has_filters(exec->run) && has_called_method(&builder));
    double blocked = is_programs ? root->blocked_ns : 0;
    if (root->cpu_ns + blocked >= 1) {
        uint32_t outside = child(&builder, PROFILE_NONE, catalog_outside(results->catalog, exec));
        add_time(&builder, outside, root->cpu_ns, root->sys_share, blocked);
        root->context = blocked ? outside : PROFILE_NONE;
    }
    wait_table_add_thread(results->waits, snapshot);
}

static struct lifetime lifetime_of(const struct run *run, const struct thread_record *thread,
                                   const struct thread_snapshot *snapshot)
{
    bool has_ended = thread->shared->state == THREAD_ENDED;
    uint64_t latest_ns = thread->process->end_ns ?: run_now(run);
    struct lifetime life = {MAX(thread->shared->began_ns, run->timeline.measured_from_ns),
                            has_ended ? MIN(thread->shared->span_start_ns, latest_ns) : latest_ns,
                            .has_ended = has_ended};
    double cpu_ns = 1, preempted_ns = 0;
    for (guint i = 0; i < snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        life.reported_ns += node->cpu_ns + node->blocked_ns;
        cpu_ns += (double)snapshot_node_cpu_ns(node);
        preempted_ns += (double)node->details->preempted_ns;
    }
    life.stretch = preempted_ns / cpu_ns;
    return life;
}

void contexts_add_thread(struct results *results, const struct thread_record *thread,
                         struct thread_snapshot *snapshot, double overhead_ns)
{
    bool shared;
    uint32_t row = results_thread_row(results, thread, &shared);
    results->overhead_ns += overhead_ns;
    if (!shared)
        g_array_index(results->lifetimes, struct lifetime, row) =
            lifetime_of(results->run, thread, snapshot);
    sampled_paths_apply(thread, snapshot);
    add_tree(results, thread, snapshot, row, shared);
    results_add_functions(results, row, snapshot);
    slowest_add_thread(results->slowest, snapshot, results->run->timeline.measured_from_ns);
    if (thread->lines.samples)
        line_samples_add_all(results->line_samples, thread->lines.samples, snapshot);
}
