#include "estimate/thread_data.h"

#include "estimate/histograms.h"

static void clear_function(void *item)
{
    struct snapshot_function *function = item;
    histograms_clear(&function->inclusive);
    histograms_clear(&function->exclusive);
    histograms_clear(&function->lifetimes);
    histograms_clear(&function->long_inclusive);
    histograms_clear(&function->long_exclusive);
}

void snapshot_call_clear(void *call)
{
    g_clear_pointer(&((struct snapshot_call *)call)->parts, g_array_unref);
    g_clear_pointer(&((struct snapshot_call *)call)->waits, g_array_unref);
}

struct snapshot_call snapshot_call_of(const struct slow_call *call, uint64_t base)
{
    int64_t off_cpu_ns = (int64_t)MIN(call->off_cpu_ns, call->inclusive_ns);
    return (struct snapshot_call){base + call->node,
                                  call->start_ns,
                                  call->end_ns,
                                  (int64_t)call->inclusive_ns,
                                  call->was_resumed ? PROFILE_UNKNOWN : off_cpu_ns,
                                  .is_timed = true,
                                  .waited_ns = call->wait.all_ns};
}

GArray *snapshot_calls_new(void)
{
    GArray *calls = g_array_new(FALSE, FALSE, sizeof(struct snapshot_call));
    g_array_set_clear_func(calls, snapshot_call_clear);
    return calls;
}

struct thread_snapshot *thread_snapshot_new(void)
{
    struct thread_snapshot *snapshot = g_new(struct thread_snapshot, 1);
    *snapshot =
        (struct thread_snapshot){g_array_new(FALSE, FALSE, sizeof(struct snapshot_node)),
                                 g_array_new(FALSE, FALSE, sizeof(struct snapshot_function)),
                                 g_array_new(FALSE, FALSE, sizeof(struct snapshot_edge)),
                                 snapshot_calls_new(),
                                 g_hash_table_new(NULL, NULL),
                                 g_hash_table_new(NULL, NULL),
                                 .whole_run = true};
    g_array_set_clear_func(snapshot->functions, clear_function);
    return snapshot;
}

void thread_snapshot_free(struct thread_snapshot *snapshot)
{
    g_array_unref(snapshot->nodes);
    g_array_unref(snapshot->functions);
    g_array_unref(snapshot->edges);
    g_array_unref(snapshot->slow_calls);
    g_hash_table_unref(snapshot->nodes_by_address);
    g_hash_table_unref(snapshot->functions_by_id);
    g_clear_pointer(&snapshot->waits, g_array_unref);
    g_free(snapshot);
}

struct snapshot_node *snapshot_find(const struct thread_snapshot *snapshot, uint64_t address)
{
    guint position =
        GPOINTER_TO_UINT(g_hash_table_lookup(snapshot->nodes_by_address, (void *)address));
    return position ? snapshot_node_at(snapshot, position - 1) : NULL;
}

struct snapshot_function *snapshot_function_of(const struct thread_snapshot *snapshot,
                                               const struct snapshot_node *node)
{
    return node->entry == PROFILE_NONE ? NULL : snapshot_function_at(snapshot, node->entry);
}
