#include "views/html/details.h"

#include "profile/call_graph.h"
#include "views/html/json.h"
#include "views/html/slow_calls.h"

enum {
    MAX_BARS = 44
};

/* All edges, ordered by one of their ends, and how many have been used. */
struct edge_queue {
    GArray *edges;
    guint next;
};

/* The functions of one scope, which must be asked for in order, each once. */
struct details {
    const struct profile *profile;
    struct edge_queue by_callee, by_caller;
    GHashTable *slow_calls;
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

static struct details start_details(const struct profile *profile)
{
    g_autoptr(merged_tree_t) tree = merged_tree_new(profile, NULL, MERGED_TREE_PLAIN);
    struct details details = {profile, .by_callee.edges = call_graph_edges(profile, tree)};
    details.by_caller.edges = g_array_copy(details.by_callee.edges);
    details.slow_calls = html_slow_calls(profile);
    g_array_sort(details.by_callee.edges, compare_callees);
    g_array_sort(details.by_caller.edges, compare_callers);
    return details;
}

static void end_details(struct details *details)
{
    g_clear_pointer(&details->slow_calls, g_hash_table_unref);
    g_clear_pointer(&details->by_callee.edges, g_array_unref);
    g_clear_pointer(&details->by_caller.edges, g_array_unref);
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
        html_append(list, "off_cpu_ns", json_integer(time->wall_ns - time->cpu_ns));
    }
    return list;
}

/* Joins neighbouring buckets, in twos, fours and so on, until they are few enough for a chart. */
static void add_bars(json_t *object, const GArray *buckets)
{
    const struct profile_bucket *all = (void *)buckets->data;
    uint32_t low = all[0].bucket, high = all[buckets->len - 1].bucket, shift = 0;
    while ((high >> shift) - (low >> shift) >= MAX_BARS)
        shift++;
    int64_t counts[MAX_BARS] = {0};
    for (guint i = 0; i < buckets->len; i++)
        counts[(all[i].bucket >> shift) - (low >> shift)] += all[i].count;

    json_object_set_new(object, "shift", json_integer(shift));
    json_object_set_new(object, "first", json_integer(low >> shift));
    json_t *list = html_add_list(object, "counts");
    for (uint32_t bar = 0; bar <= (high >> shift) - (low >> shift); bar++)
        json_array_append_new(list, json_integer(counts[bar]));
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
    json_object_set_new(object, "p999_ns", html_number(metrics_percentile(histogram, 0.999)));
    json_object_set_new(object, "max_ns", html_number(histogram->max_ns));
    add_bars(object, histogram->buckets);
    return object;
}

static json_t *take_details(struct details *details, uint32_t index)
{
    const struct profile_function *function = profile_function_at(details->profile, index);
    json_t *object = json_object();
    json_object_set_new(object, "source", html_text(function->source));
    json_object_set_new(object, "line", json_integer(function->line));
    json_object_set_new(object, "partial_calls", html_number(function->partial_calls));
    json_object_set_new(object, "timed_calls", html_number(profile_timed_calls(function)));
    json_t *slow_calls = g_hash_table_lookup(details->slow_calls, GUINT_TO_POINTER(index));
    json_object_set_new(object, "slow", slow_calls ? json_incref(slow_calls) : json_array());
    json_object_set_new(object, "inclusive", histogram_json(&function->inclusive));
    json_object_set_new(object, "exclusive", histogram_json(&function->exclusive));
    json_object_set_new(object, "lifetimes", histogram_json(&function->lifetimes));
    json_object_set_new(object, "callers", take_edges(&details->by_callee, index, true));
    json_object_set_new(object, "callees", take_edges(&details->by_caller, index, false));
    return object;
}

/* Narrowing leaves most of a kept function's details as they are, so only the rest is stored. */
static void add_narrow_fields(json_t *object, json_t *narrow)
{
    const char *key;
    json_t *value, *differing = json_object();
    json_object_foreach(narrow, key, value)
    {
        if (!json_equal(value, json_object_get(object, key)))
            json_object_set(differing, key, value);
    }
    json_decref(narrow);
    json_object_set_new(object, "narrow", differing);
}

void html_details_write(const struct html_report *report, FILE *out)
{
    struct details whole = start_details(report->profile);
    struct details narrow = report->narrow ? start_details(report->narrow) : (struct details){0};
    uint32_t count = html_report_catalog(report)->functions->len;
    for (uint32_t first = 0; first < count; first += HTML_FUNCTIONS_PER_BLOCK) {
        json_t *block = json_array();
        for (uint32_t i = first; i < MIN(count, first + HTML_FUNCTIONS_PER_BLOCK); i++) {
            bool added = i >= report->profile->functions->len;
            json_t *object = take_details(added ? &narrow : &whole, i);
            if (report->narrow && !added)
                add_narrow_fields(object, take_details(&narrow, i));
            json_array_append_new(block, object);
        }
        html_write_block(out, block, "details-%u", first / HTML_FUNCTIONS_PER_BLOCK);
    }
    end_details(&whole);
    end_details(&narrow);
}
