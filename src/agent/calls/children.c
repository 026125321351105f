#include "agent/calls/children.h"

enum {
    FIRST_BITS = 2
};

static bool grow(struct thread *thread, struct children *children)
{
    struct children grown = {.count = children->count,
                             .bits = children->places ? children->bits + 1 : FIRST_BITS};
    struct child *places = memory_take(thread, sizeof *places << grown.bits);
    if (!places)
        return false;
    grown.places = agent_offset(places);
    const struct child *old = agent_at(children->places);
    for (uint32_t i = 0; children->places && i < 1u << children->bits; i++)
        if (old[i].node)
            *children_place(grown, old[i].function) = old[i];
    *children = grown;
    return true;
}

bool children_add(struct thread *thread, struct node *parent, const struct node *node)
{
    struct children *children = &parent->children;
    if (children->count >= (3u << children->bits) / 4 && !grow(thread, children))
        return false;
    children->count++;
    *children_place(*children, node->function) = (struct child){node->function, agent_offset(node)};
    return true;
}
