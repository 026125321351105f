#include "profile/child_index.h"

#include <stdbool.h>
#include <string.h>

enum {
    MAX_LISTED = 12
};

/* Links are a node's place plus 1, or 0 for none. */
struct node {
    uint32_t function, first_child, next_sibling;
};

struct child_index {
    uint32_t first;
    struct node *nodes;
    size_t count, room;
    struct pair_index *unlisted;
};

struct child_index *child_index_new(uint32_t first, size_t expected)
{
    struct child_index index = {first, g_new(struct node, expected), 0, expected,
                                pair_index_new(0)};
    return g_memdup2(&index, sizeof index);
}

struct child_index *child_index_copy(const struct child_index *index)
{
    struct child_index copy = {index->first,
                               g_memdup2(index->nodes, index->count * sizeof *index->nodes),
                               index->count, index->count, pair_index_copy(index->unlisted)};
    return g_memdup2(&copy, sizeof copy);
}

void child_index_free(struct child_index *index)
{
    pair_index_free(index->unlisted);
    g_free(index->nodes);
    g_free(index);
}

static void add_node(struct child_index *index, size_t place, struct node node)
{
    if (place >= index->room)
        index->nodes = g_renew(struct node, index->nodes, index->room = 2 * place + 1);
    if (place > index->count)
        memset(&index->nodes[index->count], 0, (place - index->count) * sizeof node);
    index->nodes[place] = node;
    index->count = place + 1;
}

uint32_t child_index_get(struct child_index *index, uint32_t parent, uint32_t function,
                         uint32_t next)
{
    uint32_t above = parent - index->first, place = next - index->first, listed = 0;
    bool is_root = above >= index->count;
    uint32_t newest = is_root ? 0 : index->nodes[above].first_child;
    for (uint32_t link = newest; link; link = index->nodes[link - 1].next_sibling, listed++)
        if (index->nodes[link - 1].function == function)
            return index->first + link - 1;

    if (is_root || listed == MAX_LISTED) {
        uint32_t found = pair_index_get(index->unlisted, parent, function, next);
        if (found != next)
            return found;
    } else {
        index->nodes[above].first_child = place + 1;
    }
    add_node(index, place, (struct node){function, 0, newest});
    return next;
}
