#include "estimate/slow_costs.h"

#include "estimate/histograms.h"

/* With less than this share of a function's time, its other calls do not make up the difference. */
#define SIZABLE_SHARE 0.1

/* Of a call, with and without the cost. */
struct length {
    int64_t gross_ns, net_ns;
};

#define length_at(lengths, i) (&g_array_index(lengths, struct length, i))

/* The time for which a node was on top, with the cost in it. */
struct node_time {
    double cost_ns, running_ns, all_ns;
};

/* A stub pushes or pops its frame halfway through, so polls find half of it in the caller. */
static struct node_time *time_nodes(const struct thread_snapshot *snapshot)
{
    struct node_time *times = g_new0(struct node_time, snapshot->nodes->len);
    for (guint i = snapshot->nodes->len; i--;) {
        const struct snapshot_node *node = snapshot_node_at(snapshot, i);
        times[i].cost_ns += slow_costs_of_stubs(node) / 2;
        times[i].running_ns = times[i].cost_ns + node->cpu_ns;
        times[i].all_ns = times[i].running_ns + node->blocked_ns;
        if (i)
            times[node->parent].cost_ns += slow_costs_of_stubs(node) / 2;
    }
    return times;
}

/* The share that stubs had of a call's time on a processor. */
static double cost_share(const struct thread_snapshot *snapshot, const struct node_time *times,
                         const struct snapshot_call *call)
{
    const GArray *parts = call->parts;
    double cost_ns = 0, running_ns = 0;
    for (guint i = 0; i < (parts ? parts->len : 1); i++) {
        struct call_part part =
            parts ? g_array_index(parts, struct call_part, i) : (struct call_part){call->node, 1};
        const struct snapshot_node *node = snapshot_find(snapshot, part.node);
        const struct node_time *time = node ? &times[node - snapshot_node_at(snapshot, 0)] : NULL;
        if (time && time->all_ns > 0) {
            cost_ns += (double)part.ns * time->cost_ns / time->all_ns;
            running_ns += (double)part.ns * time->running_ns / time->all_ns;
        }
    }
    return running_ns > 0 ? cost_ns / running_ns : 0;
}

static guint hash_call(const void *item)
{
    const struct snapshot_call *call = item;
    return (guint)(call->node + call->start_ns);
}

static gboolean is_same_call(const void *a, const void *b)
{
    const struct snapshot_call *left = a, *right = b;
    return left->node == right->node && left->start_ns == right->start_ns;
}

/* The agent and the polls may both have seen a call. The polls come second, and know more. */
static void drop_twins(GArray *calls)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(hash_call, is_same_call);
    g_autofree bool *is_twin = g_new(bool, calls->len + 1);
    for (guint i = calls->len; i--;)
        is_twin[i] = !g_hash_table_add(seen, &g_array_index(calls, struct snapshot_call, i));
    for (guint i = calls->len; i--;)
        if (is_twin[i])
            g_array_remove_index_fast(calls, i);
}

/* The scheduler preempts in proportion to CPU time, so the stubs have their share of that too. */
static void remove_cost(struct snapshot_call *call, double share)
{
    int64_t waited_ns = (int64_t)MIN(
        call->waited_ns, (uint64_t)(call->off_cpu_ns < 0 ? call->wall_ns : call->off_cpu_ns));
    call->wall_ns -= (int64_t)((double)MAX(call->wall_ns - waited_ns, 0) * share);
    if (call->off_cpu_ns > 0)
        call->off_cpu_ns -= (int64_t)((double)(call->off_cpu_ns - waited_ns) * share);
}

GArray **slow_costs_remove(struct thread_snapshot *snapshot)
{
    GArray **all = g_new0(GArray *, snapshot->functions->len + 1);
    drop_twins(snapshot->slow_calls);
    g_autofree struct node_time *times = snapshot->slow_calls->len ? time_nodes(snapshot) : NULL;
    for (guint i = 0; i < snapshot->slow_calls->len; i++) {
        struct snapshot_call *call = &g_array_index(snapshot->slow_calls, struct snapshot_call, i);
        const struct snapshot_node *node = snapshot_find(snapshot, call->node);
        /* The cost of an interpreter's calls is taken out by the agent. */
        call->is_net = node && node->entry != PROFILE_NONE && call->wall_ns >= LONG_CALL_NS &&
                       (!(snapshot_function_of(snapshot, node)->id & FUNCTION_DEFINED) ||
                        snapshot_function_of(snapshot, node)->is_sampled_method);
        if (!call->is_net)
            continue;
        int64_t gross_ns = call->wall_ns;
        remove_cost(call, cost_share(snapshot, times, call));
        GArray **lengths = &all[node->entry];
        *lengths = *lengths ?: g_array_new(FALSE, FALSE, sizeof(struct length));
        g_array_append_vals(*lengths, &(struct length){gross_ns, call->wall_ns}, 1);
    }
    return all;
}

static int longest_first(const void *a, const void *b)
{
    const struct length *left = a, *right = b;
    return (left->gross_ns < right->gross_ns) - (left->gross_ns > right->gross_ns);
}

/* Takes the slowest calls out of a histogram, and returns them with their net lengths. The agent
 * and the polls each keep their own, so only the first few are sure to be the slowest of all. */
static struct profile_histogram take_slowest(struct profile_histogram *from, GArray *lengths)
{
    g_array_sort(lengths, longest_first);
    int64_t count = MIN(lengths->len, SLOWEST_CALLS);
    int64_t shortest_ns = length_at(lengths, count - 1)->gross_ns;
    struct profile_histogram longest = *from, net = {0};
    *from = histograms_take_below(&longest,
                                  histogram_bucket_start(histogram_bucket((uint64_t)shortest_ns)));
    /* Other calls may share the first bucket. Any that are longer were inside a recursion, and then
     * the histogram is scaled as a whole. */
    int64_t others = longest.count - count;
    if (others > 0 && others >= g_array_index(longest.buckets, struct profile_bucket, 0).count) {
        histograms_move(from, &longest);
        return net;
    }
    if (others > 0)
        histograms_add_value(from, shortest_ns, (uint64_t)others);
    for (int64_t i = 0; i < MIN(count, longest.count); i++)
        histograms_add_value(&net, length_at(lengths, i)->net_ns, 1);
    profile_histogram_clear(&longest);
    return net;
}

double slow_costs_scale(GArray *lengths, struct profile_histogram *histogram, double factor)
{
    double whole_ns = (double)histogram->sum_ns;
    struct profile_histogram slowest = {0};
    if (lengths) {
        slowest = take_slowest(histogram, lengths);
        g_array_unref(lengths);
    }
    double others_ns = (double)histogram->sum_ns;
    if (slowest.count && factor != 1 && others_ns > SIZABLE_SHARE * whole_ns)
        factor = CLAMP((factor * whole_ns - (double)slowest.sum_ns) / others_ns,
                       factor * SIZABLE_SHARE, MAX(factor, 1));
    if (factor != 1)
        histograms_scale(histogram, factor);
    if (slowest.count)
        histograms_move(histogram, &slowest);
    return factor;
}
