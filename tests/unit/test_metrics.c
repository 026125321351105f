/* Derived metrics against their definitions, worked out the slow way on random recursive trees. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>
#include <glib/gstdio.h>

#include "profile/call_graph.h"
#include "profile/startup.h"
#include "profile/store.h"
#include "segment/histogram.h"
#include "views/units.h"

enum {
    SEEDS = 200,
    FUNCTIONS = 7,
    MODULES = 3,
    THREADS = 3,
    MAX_CONTEXTS = 120
};

#define append(array, type, ...) g_array_append_vals(array, &(type){__VA_ARGS__}, 1)

static struct profile *empty_profile(void)
{
    struct profile *profile = profile_new();
    append(profile->runs, struct profile_run, .command = "random");
    append(profile->processes, struct profile_process, .name = "random");
    for (int i = 0; i < THREADS; i++)
        append(profile->threads, struct profile_thread, .tid = i, .count = 1);
    for (int i = 0; i < MODULES; i++)
        append(profile->modules, struct profile_module, .path = "/lib/random");
    for (int i = 0; i < FUNCTIONS; i++)
        append(profile->functions, struct profile_function, .module = i % MODULES, .name = "f",
               .type = i < 2 ? PROFILE_INIT : PROFILE_FUNC, .instructions = PROFILE_UNKNOWN);
    return profile;
}

static struct profile *random_profile(guint32 seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    struct profile *profile = empty_profile();
    for (int i = 0, count = g_rand_int_range(random, 0, MAX_CONTEXTS); i < count; i++) {
        bool is_root = i == 0 || g_rand_int_range(random, 0, 15) == 0;
        uint32_t parent =
            is_root ? PROFILE_NONE : (uint32_t)g_rand_int_range(random, MAX(i - 4, 0), i);
        uint32_t thread = is_root ? (uint32_t)g_rand_int_range(random, 0, THREADS)
                                  : profile_context_at(profile, parent)->thread;
        uint32_t function = g_rand_int_range(random, 0, FUNCTIONS);
        append(profile->contexts, struct profile_context, parent, thread, function,
               .calls = g_rand_int_range(random, -1, 50),
               .wall_ns = g_rand_int_range(random, 2000, 9000),
               .user_ns = g_rand_int_range(random, 0, 1000),
               .sys_ns = g_rand_int_range(random, 0, 1000));
    }
    return profile;
}

/* Where the time of one context goes in the lists of one function. */
struct attribution {
    bool on_stack;
    uint32_t caller; /* of the outermost instance */
    uint32_t callee; /* of the innermost, or none if that is the context itself */
};

static struct attribution attribute(const struct profile *profile, uint32_t at, uint32_t function)
{
    struct attribution found = {false, PROFILE_NONE, PROFILE_NONE};
    for (uint32_t below = PROFILE_NONE; at != PROFILE_NONE;) {
        const struct profile_context *context = profile_context_at(profile, at);
        at = context->parent;
        if (context->function == function) {
            found.callee = found.on_stack ? found.callee : below;
            found.caller = at == PROFILE_NONE ? at : profile_context_at(profile, at)->function;
            found.on_stack = true;
        }
        below = context->function;
    }
    return found;
}

static void check_row(const struct profile *profile, const bool *threads,
                      const struct metrics_row *row)
{
    struct metrics_time inclusive = {0}, exclusive = {0};
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        struct metrics_time time = metrics_time_of(context);
        if (threads[context->thread] && attribute(profile, i, row->function).on_stack)
            metrics_time_add(&inclusive, &time);
        if (threads[context->thread] && context->function == row->function)
            metrics_time_add(&exclusive, &time);
    }
    assert_memory_equal(&row->inclusive, &inclusive, sizeof inclusive);
    assert_memory_equal(&row->exclusive, &exclusive, sizeof exclusive);
}

static void inclusive_time_counts_recursion_once(void **state G_GNUC_UNUSED)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        g_autoptr(profile_t) profile = random_profile(seed);
        const bool threads[THREADS] = {true, seed % 2, seed % 3};
        g_autoptr(metrics_t) metrics = metrics_new(profile, METRICS_BY_FUNCTION, threads);
        for (guint i = 0; i < metrics->rows->len; i++)
            check_row(profile, threads, metrics_row_at(metrics, i));
    }
}

static void exclusive_times_add_up_in_every_grouping(void **state G_GNUC_UNUSED)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        g_autoptr(profile_t) profile = random_profile(seed);
        for (int group = 0; group <= METRICS_BY_PROCESS_AND_FUNCTION; group++) {
            g_autoptr(metrics_t) metrics = metrics_new(profile, group, NULL);
            struct metrics_time sum = {0};
            for (guint i = 0; i < metrics->rows->len; i++) {
                const struct metrics_row *row = metrics_row_at(metrics, i);
                assert_in_range(row->inclusive.wall_ns, row->exclusive.wall_ns,
                                metrics->total.inclusive.wall_ns);
                metrics_time_add(&sum, &row->exclusive);
            }
            assert_memory_equal(&sum, &metrics->total.inclusive, sizeof sum);
        }
    }
}

static void check_edge(const struct profile *profile, const struct call_edge *edge)
{
    int64_t of_callee = 0, of_caller = 0;
    for (guint i = 0; i < profile->contexts->len; i++) {
        struct attribution up = attribute(profile, i, edge->callee);
        struct attribution down = attribute(profile, i, edge->caller);
        int64_t ns = profile_context_at(profile, i)->wall_ns;
        of_callee += up.on_stack && up.caller == edge->caller ? ns : 0;
        of_caller += down.on_stack && down.callee == edge->callee ? ns : 0;
    }
    assert_int_equal(edge->of_callee.wall_ns, of_callee);
    if (edge->caller != PROFILE_NONE)
        assert_int_equal(edge->of_caller.wall_ns, of_caller);
}

static void check_sums(const struct metrics_row *row, const GArray *edges)
{
    struct metrics_time callers = {0}, callees = row->exclusive;
    int64_t calls = PROFILE_UNKNOWN;
    for (guint i = 0; i < edges->len; i++) {
        const struct call_edge *edge = &g_array_index(edges, struct call_edge, i);
        if (edge->callee == row->function) {
            metrics_time_add(&callers, &edge->of_callee);
            calls = metrics_add_known(calls, edge->calls);
        }
        if (edge->caller == row->function)
            metrics_time_add(&callees, &edge->of_caller);
    }
    assert_memory_equal(&callers, &row->inclusive, sizeof callers);
    assert_memory_equal(&callees, &row->inclusive, sizeof callees);
    assert_int_equal(calls, row->calls);
}

static void callers_and_callees_add_up(void **state G_GNUC_UNUSED)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        g_autoptr(profile_t) profile = random_profile(seed);
        g_autoptr(metrics_t) metrics = metrics_new(profile, METRICS_BY_FUNCTION, NULL);
        g_autoptr(merged_tree_t) tree = merged_tree_new(profile, NULL, MERGED_TREE_PLAIN);
        g_autoptr(GArray) edges = call_graph_edges(profile, tree);
        for (guint i = 0; i < edges->len; i++)
            check_edge(profile, &g_array_index(edges, struct call_edge, i));
        for (guint i = 0; i < metrics->rows->len; i++)
            check_sums(metrics_row_at(metrics, i), edges);
    }
}

static void check_children(const struct merged_tree *tree, uint32_t parent)
{
    const struct merged_node *node = &tree->nodes[parent];
    int64_t sum = node->exclusive.wall_ns, heaviest = INT64_MAX;
    for (uint32_t i = parent + 1; i < node->end; i = tree->nodes[i].end) {
        const struct merged_node *child = &tree->nodes[i];
        assert_int_equal(child->parent, parent);
        assert_int_equal(child->depth, node->depth + 1);
        assert_int_not_equal(child->function, node->function);
        assert_true(child->inclusive.wall_ns <= heaviest);
        heaviest = child->inclusive.wall_ns;
        sum += child->inclusive.wall_ns;
    }
    assert_int_equal(sum, node->inclusive.wall_ns);
}

static void a_tree_below_a_function_holds_its_inclusive_time(void **state G_GNUC_UNUSED)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        g_autoptr(profile_t) profile = random_profile(seed);
        g_autoptr(metrics_t) metrics = metrics_new(profile, METRICS_BY_FUNCTION, NULL);
        for (guint i = 0; i < metrics->rows->len; i++) {
            const struct metrics_row *row = metrics_row_at(metrics, i);
            bool roots[FUNCTIONS] = {false};
            roots[row->function] = true;
            g_autoptr(merged_tree_t) tree =
                merged_tree_below(profile, NULL, roots, MERGED_TREE_FOLD_RECURSION);
            assert_int_equal(tree->nodes[0].inclusive.wall_ns, row->inclusive.wall_ns);
            for (uint32_t node = 0; node < tree->count; node++)
                check_children(tree, node);
        }
    }
}

static void nested_initializers_count_once(void **state G_GNUC_UNUSED)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        g_autoptr(profile_t) profile = random_profile(seed);
        g_autoptr(startup_t) startup = startup_new(profile, NULL);
        int64_t under_init = 0, rows = 0;
        for (guint i = 0; i < profile->contexts->len; i++)
            if (attribute(profile, i, 0).on_stack || attribute(profile, i, 1).on_stack)
                under_init += profile_context_at(profile, i)->wall_ns;
        for (guint i = 0; i < startup->libraries->len; i++)
            rows += g_array_index(startup->libraries, struct startup_library, i).time.wall_ns;
        assert_int_equal(startup->total.wall_ns, under_init);
        assert_int_equal(rows, under_init);
    }
}

static void a_deep_tree_needs_no_stack(void **state G_GNUC_UNUSED)
{
    enum {
        DEPTH = 300000
    };
    g_autoptr(profile_t) profile = empty_profile();
    for (uint32_t i = 0; i < DEPTH; i++)
        append(profile->contexts, struct profile_context, i - 1, 0, i % FUNCTIONS, .calls = 1,
               .wall_ns = 1, .user_ns = 1);
    g_autoptr(metrics_t) metrics = metrics_new(profile, METRICS_BY_FUNCTION, NULL);
    g_autoptr(merged_tree_t) tree = merged_tree_new(profile, NULL, MERGED_TREE_PLAIN);
    g_autoptr(GArray) edges = call_graph_edges(profile, tree);
    assert_int_equal(metrics_row_at(metrics, 2)->inclusive.wall_ns, DEPTH - 2);
    check_sums(metrics_row_at(metrics, 2), edges);
}

static int compare_numbers(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

static void add_latency(struct profile_histogram *histogram, int64_t ns)
{
    g_autoptr(GArray) buckets = g_array_new(FALSE, FALSE, sizeof(struct profile_bucket));
    append(buckets, struct profile_bucket, histogram_bucket(ns), 1);
    profile_histogram_add(histogram, &(struct profile_histogram){buckets, 1, ns, ns, ns});
}

static void percentiles_are_within_five_percent(void **state G_GNUC_UNUSED)
{
    enum {
        CALLS = 500
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    struct profile_histogram histogram = {0};
    int64_t latencies[CALLS];
    for (int i = 0; i < CALLS; i++) {
        latencies[i] = g_rand_int(random) >> (i % 32);
        add_latency(&histogram, latencies[i]);
    }
    qsort(latencies, CALLS, sizeof *latencies, compare_numbers);
    for (int percent = 1; percent <= 100; percent++) {
        int64_t exact = latencies[percent * CALLS / 100 - 1];
        assert_in_range(metrics_percentile(&histogram, percent / 100.0), exact - exact / 20,
                        exact + exact / 20);
    }
    g_array_unref(histogram.buckets);
}

static void a_saved_profile_loads_the_same(void **state G_GNUC_UNUSED)
{
    g_autofree char *path = NULL;
    g_close(g_file_open_tmp(NULL, &path, NULL), NULL);
    for (int seed = 0; seed < 10; seed++) {
        g_autoptr(profile_t) saved = random_profile(seed);
        struct profile_function *function = profile_function_at(saved, 3);
        function->address = UINT64_MAX - seed;
        for (int64_t ns = seed; ns < INT64_C(1) << 55; ns = ns * 3 + 1)
            add_latency(&function->inclusive, ns);
        assert_true(profile_save(saved, path, NULL));

        g_autoptr(profile_t) loaded = profile_load(path, PROFILE_LISTINGS, NULL);
        assert_non_null(loaded);
        assert_int_equal(loaded->contexts->len, saved->contexts->len);
        for (guint i = 0; i < saved->contexts->len; i++) {
            const struct profile_context *a = profile_context_at(saved, i),
                                         *b = profile_context_at(loaded, i);
            assert_true(a->parent == b->parent && a->thread == b->thread &&
                        a->function == b->function && a->calls == b->calls &&
                        a->wall_ns == b->wall_ns && a->user_ns == b->user_ns &&
                        a->sys_ns == b->sys_ns);
        }
        assert_int_equal(profile_function_at(loaded, 3)->address, function->address);
        for (int percent = 1; percent <= 100; percent++)
            assert_int_equal(
                metrics_percentile(&profile_function_at(loaded, 3)->inclusive, percent / 100.0),
                metrics_percentile(&function->inclusive, percent / 100.0));
    }
    g_unlink(path);
}

static void units_round_correctly(void **state G_GNUC_UNUSED)
{
    assert_string_equal(units_time(28538).text, "28.5 us");
    assert_string_equal(units_time(999).text, "999 ns");
    assert_string_equal(units_time(9996).text, "10.0 us");
    assert_string_equal(units_time(999600).text, "1.00 ms");
    assert_string_equal(units_time(1005000001).text, "1.01 s");
    assert_string_equal(units_time(INT64_C(86400000000000)).text, "86400 s");
    assert_string_equal(units_count(INT64_MAX).text, "9,223,372,036,854,775,807");
    assert_string_equal(units_count(PROFILE_UNKNOWN).text, "-");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inclusive_time_counts_recursion_once),
        cmocka_unit_test(exclusive_times_add_up_in_every_grouping),
        cmocka_unit_test(callers_and_callees_add_up),
        cmocka_unit_test(a_tree_below_a_function_holds_its_inclusive_time),
        cmocka_unit_test(nested_initializers_count_once),
        cmocka_unit_test(a_deep_tree_needs_no_stack),
        cmocka_unit_test(percentiles_are_within_five_percent),
        cmocka_unit_test(a_saved_profile_loads_the_same),
        cmocka_unit_test(units_round_correctly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
