/* The reader of a thread's record, on a segment that is made by hand and then damaged. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "record/collect/thread_snapshot.h"
#include "segment/thread.h"

#define ADDRESS    0x7000000000 /* where the program has the segment */
#define OFFSET(at) ((uint32_t)offsetof(struct memory, at))
#define REMOTE(at) ((void *)(ADDRESS + OFFSET(at)))

enum {
    OUTER = 1,
    INNER = 2,
    EDGES = 8
};

struct memory {
    struct segment segment;
    _Alignas(16) struct thread thread;
    struct node root, outer, inner;
    _Alignas(16) char chunk[sizeof(struct edge_chunk) +
                            EDGES * (sizeof(struct edge) + sizeof(struct edge_details))];
};

/* OUTER was called once. It called INNER 3 times timed and 100 times untimed, 60 of which the edge
 * still holds. */
static struct memory *make_memory(void)
{
    struct memory *m = g_aligned_alloc0(1, sizeof *m, _Alignof(struct memory));
    m->root = (struct node){.callees_of = OFFSET(root), .wall_ns = 10};
    m->outer = (struct node){OUTER,
                             .timed_calls = 1,
                             .wall_ns = 2000,
                             .parent = OFFSET(root),
                             .callees_of = OFFSET(outer),
                             .older = OFFSET(root)};
    m->inner = (struct node){INNER,
                             NODE_UNTIMED,
                             .timed_calls = 3,
                             .untimed_calls = 40,
                             .wall_ns = 30,
                             .parent = OFFSET(outer),
                             .callees_of = OFFSET(inner),
                             .older = OFFSET(outer)};
    struct edge_chunk *chunk = (void *)m->chunk;
    struct edge_details *details = (void *)&chunk->edges[EDGES];
    chunk->count = chunk->used = EDGES;
    chunk->edges[1] = (struct edge){ROW_HEADER, .node = OFFSET(outer)};
    chunk->edges[1 + edge_column(INNER)] = (struct edge){INNER, .credit = 4};
    details[1 + edge_column(INNER)] = (struct edge_details){OFFSET(inner), .granted = 64};
    m->thread.state = THREAD_ENDED;
    m->thread.newest_node = REMOTE(inner);
    m->thread.newest_edges = REMOTE(chunk);
    return m;
}

static bool describe(void *self G_GNUC_UNUSED, struct snapshot_function *function)
{
    function->function = function->id;
    return function->id == OUTER || function->id == INNER;
}

/* Frees the memory. */
static struct thread_snapshot *read_memory(struct memory *m, bool *damaged)
{
    struct settings settings = {.size = sizeof *m};
    struct segment_reader reader = {&m->segment, ADDRESS, &settings, false};
    struct thread_source source = {&reader, &m->thread, describe, .max_ns = 1000000};
    struct thread_snapshot *snapshot = thread_snapshot_read(&source, 0, SNAPSHOT_FINAL);
    *damaged = reader.damaged;
    g_aligned_free(m);
    return snapshot;
}

static void test_calls_are_summed_from_nodes_and_edges(void **state G_GNUC_UNUSED)
{
    bool damaged;
    g_autoptr(thread_snapshot_t) snapshot = read_memory(make_memory(), &damaged);
    assert_false(damaged);
    assert_int_equal(snapshot->nodes->len, 3);
    const struct snapshot_node *inner = snapshot_node_at(snapshot, 2);
    assert_int_equal(snapshot_function_of(snapshot, inner)->id, INNER);
    assert_int_equal(inner->parent, 1);
    assert_int_equal(inner->calls, 103);
    assert_int_equal(inner->timed_calls, 3);
    assert_int_equal(snapshot_node_at(snapshot, 1)->wall_ns, 2000);
}

static void assert_damaged(struct memory *m, guint nodes_left)
{
    bool damaged;
    g_autoptr(thread_snapshot_t) snapshot = read_memory(m, &damaged);
    assert_true(damaged);
    assert_int_equal(snapshot->nodes->len, nodes_left);
}

static void test_damage_is_noticed_and_the_rest_is_kept(void **state G_GNUC_UNUSED)
{
    struct memory *m = make_memory();
    m->inner.function = 99;
    assert_damaged(m, 2);

    m = make_memory();
    m->inner.parent = OFFSET(inner);
    assert_damaged(m, 2);

    m = make_memory();
    m->thread.newest_node = (void *)(ADDRESS + sizeof *m);
    assert_damaged(m, 0);

    m = make_memory();
    ((struct edge_chunk *)m->chunk)->count = UINT32_MAX;
    assert_damaged(m, 3);

    m = make_memory();
    m->outer.wall_ns = UINT64_MAX;
    assert_damaged(m, 3);
}

/* Whatever is written over the record, reading it ends, and gives a tree. */
static void test_random_damage(void **state G_GNUC_UNUSED)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    const uint64_t likely[] = {OFFSET(root),
                               OFFSET(inner),
                               THREAD_RUNNING,
                               ADDRESS + OFFSET(outer),
                               ADDRESS + OFFSET(chunk),
                               UINT64_MAX};
    for (int round = 0; round < 20000; round++) {
        struct memory *m = make_memory();
        for (int i = 0; i < 12; i++) {
            size_t size = g_rand_boolean(random) ? 4 : 8;
            size_t at = g_rand_int_range(random, OFFSET(thread), sizeof *m) / size * size;
            memcpy((char *)m + at, &likely[g_rand_int(random) % G_N_ELEMENTS(likely)], size);
        }
        bool damaged;
        g_autoptr(thread_snapshot_t) snapshot = read_memory(m, &damaged);
        for (guint i = 1; i < snapshot->nodes->len; i++) {
            assert_in_range(snapshot_node_at(snapshot, i)->parent, 0, i - 1);
            assert_in_range(snapshot_node_at(snapshot, i)->entry, 0, snapshot->functions->len - 1);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_calls_are_summed_from_nodes_and_edges),
        cmocka_unit_test(test_damage_is_noticed_and_the_rest_is_kept),
        cmocka_unit_test(test_random_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
