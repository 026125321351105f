#include "estimate/thread_data.h"

#include "estimate/histograms.h"

enum {
    GRAIN_BYTES = 32, /* no two nodes start in the same grain */
    PAGE_GRAINS = 512
};

G_STATIC_ASSERT(sizeof(struct node) >= GRAIN_BYTES);

/* A table with a place for each grain of the pages that hold nodes. Nodes that were made together
 * are near each other in it, so it misses the cache far less often than a hash table. */
struct node_map {
    struct pair_index *pages;
    GArray *positions; /* PAGE_GRAINS of uint32_t for each page: a node's index + 1, or 0 */
};

static struct node_map *node_map_new(void)
{
    struct node_map map = {pair_index_new(0), g_array_new(FALSE, TRUE, sizeof(uint32_t))};
    return g_memdup2(&map, sizeof map);
}

static void node_map_free(struct node_map *map)
{
    pair_index_free(map->pages);
    g_array_unref(map->positions);
    g_free(map);
}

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
                                 node_map_new(),
                                 pair_index_new(0),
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
    node_map_free(snapshot->nodes_by_address);
    pair_index_free(snapshot->entries_by_id);
    g_clear_pointer(&snapshot->waits, g_array_unref);
    g_free(snapshot);
}

void snapshot_add_node(struct thread_snapshot *snapshot, const struct snapshot_node *node)
{
    struct node_map *map = snapshot->nodes_by_address;
    uint64_t grain = node->address / GRAIN_BYTES, page = grain / PAGE_GRAINS;
    uint32_t start =
        pair_index_get(map->pages, (uint32_t)(page >> 32), (uint32_t)page, map->positions->len);
    if (start == map->positions->len)
        g_array_set_size(map->positions, start + PAGE_GRAINS);
    g_array_index(map->positions, uint32_t, start + grain % PAGE_GRAINS) =
        g_array_append_vals(snapshot->nodes, node, 1)->len;
    snapshot->agent_nodes++;
}

uint32_t snapshot_node_index(const struct thread_snapshot *snapshot, uint64_t address)
{
    const struct node_map *map = snapshot->nodes_by_address;
    uint64_t grain = address / GRAIN_BYTES, page = grain / PAGE_GRAINS;
    uint32_t start = pair_index_find(map->pages, (uint32_t)(page >> 32), (uint32_t)page);
    return start == PROFILE_NONE
               ? PROFILE_NONE
               : g_array_index(map->positions, uint32_t, start + grain % PAGE_GRAINS) - 1;
}

struct snapshot_node *snapshot_find(const struct thread_snapshot *snapshot, uint64_t address)
{
    uint32_t index = snapshot_node_index(snapshot, address);
    return index != PROFILE_NONE && snapshot_node_at(snapshot, index)->address == address
               ? snapshot_node_at(snapshot, index)
               : NULL;
}
