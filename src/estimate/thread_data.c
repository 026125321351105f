#include "estimate/thread_data.h"

#include "estimate/histograms.h"

enum {
    GRAIN_BYTES = 64, /* no two nodes start in the same grain */
    PAGE_GRAINS = 512
};

G_STATIC_ASSERT(sizeof(struct node) >= GRAIN_BYTES);

const struct node_details snapshot_no_details;

/* A table with a place for each grain of the pages that hold nodes. Nodes that were made together
 * are near each other in it, so it misses the cache far less often than a hash table. */
struct node_map {
    uint64_t base;
    GArray *pages;     /* for each page of the segment a uint32_t: its first position, or 0 */
    GArray *positions; /* a uint32_t for each grain: a node's index + 1, or 0 */
};

static struct node_map *node_map_new(uint64_t base)
{
    struct node_map map = {base, g_array_new(FALSE, TRUE, sizeof(uint32_t)),
                           g_array_new(FALSE, TRUE, sizeof(uint32_t))};
    /* The pages that have no node share the first positions. */
    g_array_set_size(map.positions, PAGE_GRAINS);
    return g_memdup2(&map, sizeof map);
}

static void node_map_free(struct node_map *map)
{
    g_array_unref(map->pages);
    g_array_unref(map->positions);
    g_free(map);
}

/* The agent names its nodes by 32-bit offsets, which bounds the pages. */
static void node_map_add(struct node_map *map, uint64_t address, uint32_t index)
{
    uint32_t grain = (uint32_t)(address - map->base) / GRAIN_BYTES, page = grain / PAGE_GRAINS;
    if (page >= map->pages->len)
        g_array_set_size(map->pages, page + 1);
    uint32_t *start = &g_array_index(map->pages, uint32_t, page);
    if (!*start) {
        *start = map->positions->len;
        g_array_set_size(map->positions, *start + PAGE_GRAINS);
    }
    g_array_index(map->positions, uint32_t, *start + grain % PAGE_GRAINS) = index + 1;
}

static void clear_function(void *item)
{
    struct snapshot_function *function = item;
    profile_histogram_clear(&function->inclusive);
    profile_histogram_clear(&function->exclusive);
    profile_histogram_clear(&function->lifetimes);
    profile_histogram_clear(&function->long_inclusive);
    profile_histogram_clear(&function->long_exclusive);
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

struct thread_snapshot *thread_snapshot_new(uint64_t base)
{
    struct thread_snapshot *snapshot = g_new(struct thread_snapshot, 1);
    *snapshot =
        (struct thread_snapshot){g_array_new(FALSE, FALSE, sizeof(struct snapshot_node)),
                                 g_array_new(FALSE, FALSE, sizeof(struct snapshot_function)),
                                 g_array_new(FALSE, FALSE, sizeof(struct snapshot_edge)),
                                 snapshot_calls_new(),
                                 g_ptr_array_new_with_free_func(g_free),
                                 node_map_new(base),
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
    g_ptr_array_unref(snapshot->details);
    node_map_free(snapshot->nodes_by_address);
    pair_index_free(snapshot->entries_by_id);
    g_clear_pointer(&snapshot->waits, g_array_unref);
    g_free(snapshot);
}

struct snapshot_node *snapshot_add_node(struct thread_snapshot *snapshot,
                                        const struct snapshot_node *node)
{
    uint32_t index = snapshot->nodes->len;
    g_array_append_vals(snapshot->nodes, node, 1);
    snapshot_node_at(snapshot, index)->details = &snapshot_no_details;
    if (node->address) {
        node_map_add(snapshot->nodes_by_address, node->address, index);
        snapshot->agent_nodes++;
    }
    return snapshot_node_at(snapshot, index);
}

struct node_details *snapshot_details_of(struct thread_snapshot *snapshot,
                                         struct snapshot_node *node)
{
    if (node->details == &snapshot_no_details) {
        node->details = g_new0(struct node_details, 1);
        g_ptr_array_add(snapshot->details, (void *)node->details);
    }
    return (struct node_details *)node->details;
}

uint32_t snapshot_node_index(const struct thread_snapshot *snapshot, uint64_t address)
{
    const struct node_map *map = snapshot->nodes_by_address;
    uint64_t grain = (address - map->base) / GRAIN_BYTES, page = grain / PAGE_GRAINS;
    uint32_t start = page < map->pages->len ? g_array_index(map->pages, uint32_t, page) : 0;
    return g_array_index(map->positions, uint32_t, start + grain % PAGE_GRAINS) - 1;
}

struct snapshot_node *snapshot_find(const struct thread_snapshot *snapshot, uint64_t address)
{
    uint32_t index = snapshot_node_index(snapshot, address);
    return index != PROFILE_NONE && snapshot_node_at(snapshot, index)->address == address
               ? snapshot_node_at(snapshot, index)
               : NULL;
}
