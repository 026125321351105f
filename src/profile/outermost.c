/*
 * In depth-first order a subtree is a range, so a context is outermost if it lies past the range of
 * its row's last outermost one. That order is worked out from the sizes of subtrees. A walk along
 * the tree's links would take three times as long, since each step waits for the memory of the
 * last.
 */
#include "profile/outermost.h"

struct place {
    uint32_t context, row;
    uint32_t end; /* of its subtree */
};

static struct place *order_depth_first(const struct profile *profile, const uint32_t *rows)
{
    struct item {
        uint32_t parent, row;
        uint32_t size; /* of its subtree; once it is placed, the place of its next child */
    };
    uint32_t count = profile->contexts->len;
    /* The last item stands for <Total>. */
    g_autofree struct item *items = g_new(struct item, count + 1);
    for (uint32_t i = 0; i < count; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        items[i] =
            (struct item){MIN(context->parent, count), rows ? rows[i] : context->function, 1};
    }
    items[count].size = 0;
    for (uint32_t i = count; i--;)
        items[items[i].parent].size += items[i].size;

    struct place *places = g_new(struct place, count + 1);
    items[count].size = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t *next = &items[items[i].parent].size, start = *next;
        *next += items[i].size;
        places[start] = (struct place){i, items[i].row, *next};
        items[i].size = start + 1;
    }
    return places;
}

bool *outermost_find(const struct profile *profile, const uint32_t *rows, uint32_t row_count)
{
    g_autofree struct place *places = order_depth_first(profile, rows);
    g_autofree uint32_t *ends = g_new0(uint32_t, row_count + 1);
    bool *outermost = g_new(bool, profile->contexts->len + 1);
    for (uint32_t i = 0; i < profile->contexts->len; i++) {
        uint32_t *end = &ends[MIN(places[i].row, row_count)];
        outermost[places[i].context] = i >= *end && places[i].row != PROFILE_NONE;
        *end = MAX(*end, places[i].end);
    }
    return outermost;
}
