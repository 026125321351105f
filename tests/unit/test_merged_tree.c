/* Merging and folding call trees, on small trees whose result can be read at a glance. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "profile/merged_tree.h"

#include <inttypes.h>

enum {
    LETTERS = 26
};

/* Adds one call along a path of functions that are named by letters, with the time at its end. */
static void add_path(struct profile *profile, uint32_t thread, const char *path, int64_t wall_ns,
                     int64_t cpu_ns)
{
    uint32_t parent = PROFILE_NONE;
    for (; *path; path++) {
        bool last = !path[1];
        struct profile_context context = {parent,
                                          thread,
                                          *path - 'a',
                                          .calls = last,
                                          .wall_ns = last * wall_ns,
                                          .user_ns = last * cpu_ns};
        parent = profile->contexts->len;
        g_array_append_val(profile->contexts, context);
    }
}

/* Checks the links, and compares "a 1 10/30 (b 1 20/20)": calls, exclusive and inclusive time. */
static void assert_tree(struct merged_tree *owned, const char *expected)
{
    g_autoptr(merged_tree_t) tree = owned;
    g_autoptr(GString) text = g_string_new(NULL);
    assert_int_equal(tree->nodes[0].end, tree->count);
    for (uint32_t i = 1; i < tree->count; i++) {
        const struct merged_node *node = &tree->nodes[i], *parent = &tree->nodes[node->parent];
        assert_int_equal(node->depth, parent->depth + 1);
        assert_in_range(node->end, i + 1, parent->end);
        g_string_append(text, i == 1 ? "" : node->parent == i - 1 ? " (" : ", ");
        g_string_append_printf(text, "%c %" PRId64 " %" PRId64 "/%" PRId64, 'a' + node->function,
                               node->calls, node->exclusive.wall_ns, node->inclusive.wall_ns);
        for (uint32_t up = node->parent; up && tree->nodes[up].end == i + 1;
             up = tree->nodes[up].parent)
            g_string_append_c(text, ')');
    }
    assert_string_equal(text->str, expected);
}

static void threads_with_the_same_path_share_nodes(void **state G_GNUC_UNUSED)
{
    g_autoptr(profile_t) profile = profile_new();
    add_path(profile, 0, "ab", 10, 0);
    add_path(profile, 1, "ab", 20, 0);
    add_path(profile, 1, "cb", 5, 0);
    assert_tree(merged_tree_new(profile, NULL, 0), "a 0 0/30 (b 2 30/30), c 0 0/5 (b 1 5/5)");
    assert_tree(merged_tree_new(profile, (bool[]){true, false}, 0), "a 0 0/10 (b 1 10/10)");
    assert_tree(merged_tree_new(profile, (bool[]){false, false}, 0), "");
}

static void only_direct_recursion_folds(void **state G_GNUC_UNUSED)
{
    g_autoptr(profile_t) profile = profile_new();
    add_path(profile, 0, "a", 1, 0);
    add_path(profile, 0, "aa", 2, 0);
    add_path(profile, 0, "aab", 4, 0);
    add_path(profile, 0, "aba", 8, 0);
    assert_tree(merged_tree_new(profile, NULL, MERGED_TREE_PLAIN),
                "a 1 1/15 (b 0 0/8 (a 1 8/8), a 1 2/6 (b 1 4/4))");
    assert_tree(merged_tree_new(profile, NULL, MERGED_TREE_FOLD_RECURSION),
                "a 2 3/15 (b 1 4/12 (a 1 8/8))");
}

static void siblings_fall_by_the_chosen_clock(void **state G_GNUC_UNUSED)
{
    g_autoptr(profile_t) profile = profile_new();
    add_path(profile, 0, "a", 10, 9);
    add_path(profile, 0, "b", 30, 1);
    add_path(profile, 0, "c", 10, 5);
    assert_tree(merged_tree_new(profile, NULL, 0), "b 1 30/30, a 1 10/10, c 1 10/10");
    assert_tree(merged_tree_new(profile, NULL, MERGED_TREE_ORDER_BY_CPU),
                "a 1 10/10, c 1 10/10, b 1 30/30");
}

static void a_chosen_root_gathers_its_outermost_calls(void **state G_GNUC_UNUSED)
{
    g_autoptr(profile_t) profile = profile_new();
    add_path(profile, 0, "a", 100, 0);
    add_path(profile, 0, "abc", 1, 0);
    add_path(profile, 0, "dbc", 2, 0);
    add_path(profile, 0, "dbcb", 4, 0);
    assert_tree(merged_tree_below(profile, NULL, (bool[LETTERS]){['b' - 'a'] = true}, 0),
                "b 0 0/7 (c 2 3/7 (b 1 4/4))");
}

static void a_count_is_unknown_only_if_every_context_lacks_one(void **state G_GNUC_UNUSED)
{
    g_autoptr(profile_t) profile = profile_new();
    add_path(profile, 0, "a", 5, 0);
    add_path(profile, 0, "b", 2, 0);
    add_path(profile, 1, "b", 2, 0);
    profile_context_at(profile, 0)->calls = profile_context_at(profile, 1)->calls = PROFILE_UNKNOWN;
    assert_tree(merged_tree_new(profile, NULL, 0), "a -1 5/5, b 1 4/4");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_with_the_same_path_share_nodes),
        cmocka_unit_test(only_direct_recursion_folds),
        cmocka_unit_test(siblings_fall_by_the_chosen_clock),
        cmocka_unit_test(a_chosen_root_gathers_its_outermost_calls),
        cmocka_unit_test(a_count_is_unknown_only_if_every_context_lacks_one),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
