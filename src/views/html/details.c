#include "views/html/details.h"

#include "profile/call_graph.h"

/* All edges, ordered by one of their ends, and how many have been used. */
struct edge_queue {
    GArray *edges;
    guint next;
};

struct html_details {
    const struct profile *profile;
    struct edge_queue by_callee, by_caller;
};

static int compare_callees(const void *a, const void *b)
{
    const struct call_edge *first = a, *second = b;
    return (first->callee > second->callee) - (first->callee < second->callee);
}

static int compare_callers(const void *a, const void *b)
{
    const struct call_edge *first = a, *second = b;
    return (first->caller > second->caller) - (first->caller < second->caller);
}

struct html_details *html_details_new(const struct profile *profile)
{
    g_autoptr(merged_tree_t) tree = merged_tree_new(profile, NULL, MERGED_TREE_PLAIN);
    struct html_details *details = g_new0(struct html_details, 1);
    details->profile = profile;
    details->by_callee.edges = call_graph_edges(profile, tree);
    details->by_caller.edges = g_array_copy(details->by_callee.edges);
    g_array_sort(details->by_callee.edges, compare_callees);
    g_array_sort(details->by_caller.edges, compare_callers);
    return details;
}

void html_details_free(struct html_details *details)
{
    g_array_unref(details->by_callee.edges);
    g_array_unref(details->by_caller.edges);
    g_free(details);
}

static json_t *take_edges(struct edge_queue *queue, uint32_t function, bool callers)
{
    json_t *list = json_object();
    for (; queue->next < queue->edges->len; queue->next++) {
        const struct call_edge *edge = &g_array_index(queue->edges, struct call_edge, queue->next);
        if ((callers ? edge->callee : edge->caller) != function)
            break;
        const struct metrics_time *time = callers ? &edge->of_callee : &edge->of_caller;
        html_append(list, "function", html_index(callers ? edge->caller : edge->callee));
        html_append(list, "calls", html_number(edge->calls));
        html_append(list, "wall_ns", json_integer(time->wall_ns));
        html_append(list, "cpu_ns", json_integer(time->cpu_ns));
    }
    return list;
}

static json_t *histogram_json(const struct profile_histogram *histogram)
{
    if (!histogram->buckets || histogram->buckets->len == 0)
        return json_null();
    json_t *object = json_object();
    json_object_set_new(object, "count", html_number(histogram->count));
    json_object_set_new(object, "sum_ns", html_number(histogram->sum_ns));
    json_object_set_new(object, "min_ns", html_number(histogram->min_ns));
    json_object_set_new(object, "p50_ns", html_number(metrics_percentile(histogram, 0.5)));
    json_object_set_new(object, "p99_ns", html_number(metrics_percentile(histogram, 0.99)));
    json_object_set_new(object, "max_ns", html_number(histogram->max_ns));
    for (guint i = 0; i < histogram->buckets->len; i++) {
        const struct profile_bucket *each =
            &g_array_index(histogram->buckets, struct profile_bucket, i);
        html_append(object, "buckets", json_integer(each->bucket));
        html_append(object, "counts", json_integer(each->count));
    }
    return object;
}

json_t *html_details_of(struct html_details *details, uint32_t index)
{
    const struct profile_function *function = profile_function_at(details->profile, index);
    json_t *object = json_object();
    json_object_set_new(object, "source", html_text(function->source));
    json_object_set_new(object, "line", json_integer(function->line));
    json_object_set_new(object, "partial_calls", html_number(function->partial_calls));
    json_object_set_new(object, "inclusive", histogram_json(&function->inclusive));
    json_object_set_new(object, "exclusive", histogram_json(&function->exclusive));
    json_object_set_new(object, "callers", take_edges(&details->by_callee, index, true));
    json_object_set_new(object, "callees", take_edges(&details->by_caller, index, false));
    return object;
}
