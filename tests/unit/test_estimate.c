/*
 * Replays saved inputs of the estimator. Those in estimates/ are from recordings of
 * programs/native/proportions.c, whose times are known by construction. Their lines are:
 *
 *     thread   SYS_NS SAMPLES AGENT_NS SEES_KERNEL
 *     function NAME ID CODE UNTIMED INNER OUTER MEDIAN_NS SAMPLED_NS KERNEL_NS STUB_NS
 *     node     PARENT CALLEES_OF FUNCTION FLAGS CALLS TIMED WALL_NS OFF_CPU_NS FAULTS
 *              POLLED_NS NO_PROGRESS_NS HOOK_NS POLLS
 *     edge     CALLER CALLEE
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "estimate/estimate.h"
#include "estimate/histograms.h"

struct input {
    struct thread_snapshot *snapshot;
    GPtrArray *names;
};

static void read_line(struct input *input, const char *line)
{
    g_auto(GStrv) words = g_strsplit(line, " ", 0);
    struct thread_snapshot *snapshot = input->snapshot;
    uint64_t v[16] = {0};
    for (int i = 1; words[i]; i++)
        v[i] = g_ascii_strtoull(words[i], NULL, 10);
    if (g_str_equal(words[0], "thread")) {
        snapshot->sys_ns = v[1];
        snapshot->sample_count = v[2];
        snapshot->agent_ns = v[3];
        snapshot->samples_kernel = v[4];
    } else if (g_str_equal(words[0], "function")) {
        struct snapshot_function function = {.id = v[2],
                                             .code = v[3],
                                             .agent_costs = {v[4], v[5], .outer = v[6]},
                                             .samples = {v[8], v[9], .stub_ns = v[10]}};
        histograms_add_value(&function.exclusive, (int64_t)v[7], 1);
        g_array_append_val(snapshot->functions, function);
        g_ptr_array_add(input->names, g_strdup(words[1]));
    } else if (g_str_equal(words[0], "node")) {
        struct snapshot_node node = {.parent = v[1],
                                     .callees_of = v[2],
                                     .entry = v[3],
                                     .flags = v[4],
                                     .calls = v[5],
                                     .timed_calls = v[6],
                                     .wall_ns = v[7]};
        *snapshot_details_of(snapshot, snapshot_add_node(snapshot, &node)) = (struct node_details){
            .off_cpu_ns = v[8], .faults = v[9], .polls = {v[10], v[11], v[12], .count = v[13]}};
    } else {
        struct snapshot_edge edge = {v[1], v[2]};
        g_array_append_val(snapshot->edges, edge);
    }
}

static struct input load(const char *name)
{
    g_autofree char *path = g_build_filename("estimates", name, NULL), *text = NULL;
    assert_true(g_file_get_contents(path, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", 0);
    struct input input = {thread_snapshot_new(0), g_ptr_array_new_with_free_func(g_free)};
    for (char **line = lines; *line; line++)
        read_line(&input, *line);
    return input;
}

static void unload(struct input *input)
{
    thread_snapshot_free(input->snapshot);
    g_ptr_array_unref(input->names);
}

static bool is_named(const struct input *input, uint32_t node, const char *name)
{
    return node &&
           (!name ||
            g_str_equal(name, input->names->pdata[snapshot_node_at(input->snapshot, node)->entry]));
}

/* Sums the nodes of a function, or those under one caller. NULL stands for any name. */
static struct snapshot_node sum_of(const struct input *input, const char *caller, const char *name)
{
    struct snapshot_node sum = {0};
    for (uint32_t i = 1; i < input->snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(input->snapshot, i);
        if (is_named(input, i, name) && (!caller || is_named(input, node->parent, caller))) {
            sum.cpu_ns += node->cpu_ns;
            sum.blocked_ns += node->blocked_ns;
        }
    }
    return sum;
}

static void assert_near(double value, double expected, double room)
{
    assert_float_equal(value, expected, expected * room);
}

static void test_times_are_in_the_proportions_of_the_program(void **name)
{
    struct input input = load(*name);
    estimate_times(input.snapshot);
    double all = sum_of(&input, NULL, NULL).cpu_ns;
    assert_near(sum_of(&input, NULL, "one").cpu_ns / all, 1.0 / 8, 0.2);
    assert_near(sum_of(&input, NULL, "two").cpu_ns / all, 2.0 / 8, 0.15);
    assert_near(sum_of(&input, NULL, "five").cpu_ns / all, 5.0 / 8, 0.1);
    assert_near(sum_of(&input, "often", "one").cpu_ns / sum_of(&input, NULL, "one").cpu_ns, 0.75,
                0.15);
    assert_near(sum_of(&input, NULL, "clock_nanosleep").blocked_ns, 50e6, 0.1);
    unload(&input);
}

static void test_times_and_cost_add_up_to_what_was_measured(void **name)
{
    struct input input = load(*name);
    double estimated = estimate_times(input.snapshot), measured = 0;
    for (uint32_t i = 0; i < input.snapshot->nodes->len; i++) {
        const struct snapshot_node *node = snapshot_node_at(input.snapshot, i);
        assert_true(node->cpu_ns >= 0 && node->blocked_ns >= 0);
        assert_true(node->sys_share >= 0 && node->sys_share <= 1);
        estimated += node->cpu_ns + node->blocked_ns;
        measured += (double)node->wall_ns;
    }
    assert_near(estimated, measured, 1e-4);
    unload(&input);
}

/* Calibration can be wrong by a half on a busy machine. Samples must make up for more than that. */
static void test_a_wrong_calibration_hardly_matters(void **name)
{
    struct input right = load(*name), wrong = load(*name);
    for (guint i = 0; i < wrong.snapshot->functions->len; i++)
        snapshot_function_at(wrong.snapshot, i)->agent_costs.untimed *= 5;
    estimate_times(right.snapshot);
    estimate_times(wrong.snapshot);
    assert_near(sum_of(&wrong, NULL, "one").cpu_ns, sum_of(&right, NULL, "one").cpu_ns, 0.05);
    assert_near(sum_of(&wrong, NULL, NULL).cpu_ns, sum_of(&right, NULL, NULL).cpu_ns, 0.02);
    unload(&right);
    unload(&wrong);
}

static void test_the_same_input_gives_the_same_times(void **name)
{
    struct input first = load(*name), second = load(*name);
    assert_true(estimate_times(first.snapshot) == estimate_times(second.snapshot));
    for (uint32_t i = 0; i < first.snapshot->nodes->len; i++)
        assert_true(snapshot_node_at(first.snapshot, i)->cpu_ns ==
                    snapshot_node_at(second.snapshot, i)->cpu_ns);
    unload(&first);
    unload(&second);
}

/* A runtime's loop makes a million calls, each calibrated at 100 ns, in `cpu_ms` altogether. */
static double estimate_loop_ms(uint64_t cpu_ms, struct paces paces, struct node_polls polls)
{
    g_autoptr(thread_snapshot_t) snapshot = thread_snapshot_new(0);
    struct snapshot_function functions[] = {
        {.id = FUNCTION_DEFINED | 1},
        {.id = FUNCTION_DEFINED | 2,
         .code = 1,
         .agent_costs = {.untimed = 20 << COST_SHIFT},
         .runtime_costs = {.inner = 40 << COST_SHIFT, .outer = 40 << COST_SHIFT},
         .paces = paces}};
    struct snapshot_node nodes[] = {
        {.parent = PROFILE_NONE, .entry = PROFILE_NONE},
        {.callees_of = 1, .calls = 1, .timed_calls = 1, .wall_ns = cpu_ms * 1000000},
        {.parent = 1, .callees_of = 2, .entry = 1, .flags = NODE_UNTIMED, .calls = 1000000}};
    g_array_append_vals(snapshot->functions, functions, G_N_ELEMENTS(functions));
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++)
        snapshot_add_node(snapshot, &nodes[i]);
    snapshot_details_of(snapshot, snapshot_node_at(snapshot, 1))->polls = polls;
    estimate_times(snapshot);
    return (snapshot_node_at(snapshot, 1)->cpu_ns + snapshot_node_at(snapshot, 2)->cpu_ns) / 1e6;
}

static void test_a_runtimes_cost_follows_the_pace(void **unused)
{
    (void)unused;
    struct paces slow = {1000 * PACE_ONE * 3 / 2, 1000};
    assert_near(estimate_loop_ms(130, (struct paces){0}, (struct node_polls){0}), 30, 0.05);
    assert_near(estimate_loop_ms(195, slow, (struct node_polls){0}), 45, 0.05);
}

static void test_samples_overrule_a_runtimes_calibrated_cost(void **unused)
{
    (void)unused;
    /* A quarter of the samples are of the program's own work, however fast it all ran. */
    struct node_polls polls = {.sampled_ns = 80000000, .sampled_cost_ns = 60000000, .samples = 320};
    assert_near(estimate_loop_ms(80, (struct paces){0}, polls), 20, 0.05);
    polls =
        (struct node_polls){.sampled_ns = 240000000, .sampled_cost_ns = 180000000, .samples = 960};
    assert_near(estimate_loop_ms(240, (struct paces){0}, polls), 60, 0.05);
}

static void test_a_slowed_interpreter_gets_its_own_time(void **unused)
{
    (void)unused;
    struct node_polls polls = {.sampled_ns = 200000000,
                               .sampled_cost_ns = 100000000,
                               .slowdown_ns = 60000000,
                               .samples = 800};
    assert_near(estimate_loop_ms(200, (struct paces){0}, polls), 40, 0.05);
}

static void test_a_lone_sample_in_a_stub_leaves_methods_their_time(void **unused)
{
    (void)unused;
    g_autoptr(thread_snapshot_t) snapshot = thread_snapshot_new(0);
    struct snapshot_function functions[] = {{.id = FUNCTION_DEFINED | 1},
                                            {.id = 2, .code = 1, .samples = {.stub_ns = 250000}}};
    struct snapshot_node nodes[] = {
        {.parent = PROFILE_NONE, .entry = PROFILE_NONE},
        {.callees_of = 1, .calls = 1, .timed_calls = 1, .wall_ns = 100000000},
        {.parent = 1, .callees_of = 2, .entry = 1, .flags = NODE_UNTIMED, .calls = 1000}};
    functions[1].agent_costs.untimed = 200 << COST_SHIFT;
    g_array_append_vals(snapshot->functions, functions, G_N_ELEMENTS(functions));
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++)
        snapshot_add_node(snapshot, &nodes[i]);
    snapshot_details_of(snapshot, snapshot_node_at(snapshot, 1))->polls =
        (struct node_polls){.sampled_ns = 100000000, .sampled_cost_ns = 250000, .samples = 400};
    snapshot->sample_count = 1;
    estimate_times(snapshot);
    assert_near(snapshot_node_at(snapshot, 1)->cpu_ns, 100e6, 0.05);
}

static void test_a_function_gets_the_work_that_its_hooks_hide(void **unused)
{
    (void)unused;
    enum {
        MS = 1000000
    };
    g_autoptr(thread_snapshot_t) snapshot = thread_snapshot_new(0);
    struct call_costs costs = {.untimed = 2 << COST_SHIFT};
    struct snapshot_function functions[] = {
        {.id = 1, .samples = {.ns = 100 * MS}},
        {.id = 2, .code = 1, .agent_costs = costs, .samples = {150 * MS, .stub_ns = 50 * MS}},
        {.id = 3, .code = 2, .agent_costs = costs, .samples = {.stub_ns = 100 * MS}}};
    struct snapshot_node nodes[] = {
        {.parent = PROFILE_NONE, .entry = PROFILE_NONE},
        {.callees_of = 1, .calls = 1, .timed_calls = 1, .wall_ns = 400 * MS},
        {.parent = 1, .callees_of = 2, .entry = 1, .flags = NODE_UNTIMED, .calls = 20000000},
        {.parent = 1, .callees_of = 3, .entry = 2, .flags = NODE_UNTIMED, .calls = 40000000}};
    g_array_append_vals(snapshot->functions, functions, G_N_ELEMENTS(functions));
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++)
        snapshot_add_node(snapshot, &nodes[i]);
    snapshot->sample_count = 1600;
    estimate_times(snapshot);
    assert_near(snapshot_node_at(snapshot, 1)->cpu_ns, 100 * MS, 0.03);
    assert_near(snapshot_node_at(snapshot, 2)->cpu_ns, (150 + 50 * 0.75 * 0.75) * MS, 0.03);
    assert_true(snapshot_node_at(snapshot, 3)->cpu_ns < 5 * MS);
}

#define ON_EACH_INPUT(test)                                                                        \
    cmocka_unit_test_prestate(test, "with_perf.txt"),                                              \
        cmocka_unit_test_prestate(test, "without_perf.txt")

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_EACH_INPUT(test_times_are_in_the_proportions_of_the_program),
        ON_EACH_INPUT(test_times_and_cost_add_up_to_what_was_measured),
        ON_EACH_INPUT(test_a_wrong_calibration_hardly_matters),
        ON_EACH_INPUT(test_the_same_input_gives_the_same_times),
        cmocka_unit_test(test_a_runtimes_cost_follows_the_pace),
        cmocka_unit_test(test_samples_overrule_a_runtimes_calibrated_cost),
        cmocka_unit_test(test_a_slowed_interpreter_gets_its_own_time),
        cmocka_unit_test(test_a_lone_sample_in_a_stub_leaves_methods_their_time),
        cmocka_unit_test(test_a_function_gets_the_work_that_its_hooks_hide),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
