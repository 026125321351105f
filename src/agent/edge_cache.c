#include "agent/edge_cache.h"

#include "agent/clock.h"
#include "agent/memory.h"

/*
 * One call in about 1000 is timed, at random so as not to beat with a loop. The long path is cold
 * by then and costs as much as fifty short ones, so a function with many timed calls gets fewer.
 */
enum {
    MIN_CREDIT = 512,
    CREDIT_SPREAD = 1024,
    WINDOWS_PER_THINNING = 4,
    MAX_THINNING = 8
};
enum {
    FIRST_BYTES = 16 << 10,
    MAX_BYTES = 4 << 20
};

_Alignas(2 * SHORTCUT_SIZE) struct shortcut no_shortcuts[2];

/* Moves the calls that a shortcut holds to its node. */
static void settle(struct shortcut *shortcut, int32_t credit)
{
    int32_t held = shortcut->granted - (shortcut->credit > 0 ? shortcut->credit : 0);
    publish(shortcut->granted, 0);
    if (shortcut->caller && held > 0)
        shortcut->callee->untimed_calls += (uint64_t)held;
    publish(shortcut->credit, credit);
    publish(shortcut->granted, credit);
}

static void renew(struct lane *lane, struct shortcut *shortcut)
{
    lane->random = lane->random * 1664525 + 1013904223;
    uint32_t thinning = 1 + shortcut->callee->latencies->tiny_windows / WINDOWS_PER_THINNING;
    uint32_t credit = MIN_CREDIT + (lane->random >> 16) % CREDIT_SPREAD;
    settle(shortcut, (int32_t)(credit * (thinning < MAX_THINNING ? thinning : MAX_THINNING)));
}

static void grow(struct lane *lane)
{
    uint64_t since = clock_begin_own_work(lane);
    uint64_t count = lane->shortcut_mask / SHORTCUT_SIZE + 1;
    uint64_t bytes = lane->shortcut_mask ? count * SHORTCUT_SIZE * 2 : FIRST_BYTES;
    struct shortcut *table = memory_take_block(&lane->blocks, bytes);
    if (table) {
        for (uint64_t i = 0; lane->shortcut_mask && i < count; i++)
            settle(&lane->shortcuts[i], 0);
        publish(lane->shortcuts, table);
        publish(lane->shortcut_mask, (uint32_t)(bytes - SHORTCUT_SIZE));
    }
    lane->evictions = 0;
    clock_end_own_work(lane, since);
}

/* The newest takes the first place, and the one that was there takes the other. */
static struct shortcut *add(struct lane *lane, struct node *caller, struct node *callee)
{
    uint64_t bytes = lane->shortcut_mask + SHORTCUT_SIZE;
    if (!lane->shortcut_mask || (lane->evictions > bytes / SHORTCUT_SIZE / 2 && bytes < MAX_BYTES))
        grow(lane);
    if (!lane->shortcut_mask)
        return NULL;

    struct shortcut *place = edge_cache_first_place(lane, caller, callee->function);
    struct shortcut *other = edge_cache_other_place(place);
    if (place->caller) {
        lane->evictions += other->caller != NULL;
        settle(other, 0);
        other->caller = place->caller;
        other->callee = place->callee;
        other->function = place->function;
        other->calls_itself = place->calls_itself;
        renew(lane, other);
    }
    settle(place, 0);
    place->caller = caller;
    place->callee = callee;
    place->function = callee->function;
    place->calls_itself = caller->function == callee->function;
    renew(lane, place);
    callee->flags |= NODE_UNTIMED;
    return place;
}

bool edge_cache_count_call(struct lane *lane, struct node *caller, struct node *callee)
{
    /* Signal handlers on inner lanes are rare and not sampled, so their calls are all timed. */
    struct shortcut *shortcut =
        lane->level ? NULL : edge_cache_find(lane, caller, callee->function);
    if (shortcut && shortcut->credit <= 0) {
        renew(lane, shortcut);
        return false;
    }
    if (lane->level || (!shortcut && !(shortcut = add(lane, caller, callee))))
        return false;
    shortcut->credit--;
    lane->untimed_calls++;
    return true;
}
