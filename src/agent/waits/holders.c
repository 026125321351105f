/*
 * The thread that wakes a waiter is not always the one to blame. Say A holds a lock for long while
 * B and C queue. A wakes B, which holds it for a moment and wakes C. So each lock's last few
 * releases are kept. They cut a wait into stretches, each of which belongs to the release that ends
 * it, and the wait goes to the holder with the most.
 *
 *     C waits   |-------------------------------------------------|
 *     releases                           A             B
 *     stretches |----------- A ----------|        |-B--|
 *                                                 ^ B runs        ^ C runs
 *
 * The time that a thread takes to wake up is in no stretch, since nobody need hold the lock then.
 *
 * Locks share a few rings by their hashes. Threads may write over an entry that another is reading,
 * which at worst blames the wrong holder for one wait.
 */
#include "agent/waits/holders.h"

#include "agent/calls/frames.h"
#include "agent/calls/table.h"
#include "agent/waits/labels.h"
#include "agent/waits/records.h"

enum {
    RING_BITS = 6,
    RING_EVENTS = 16,
    MAX_STACK_DEPTH = 24
};

/* Keeps stacks apart from all else in the thread's table. No function has it. */
#define STACK_TAG (UINT32_MAX - 1)

struct lock_event {
    uint64_t lock;
    uint64_t at_ns;
    uint64_t taken_ns; /* when the thread that it woke ran, or 0 */
    struct wait_cause cause;
    uint32_t holder; /* 0 for the arrival of the first waiter since the last release */
};

struct ring {
    _Alignas(16) uint32_t count;
    struct lock_event events[RING_EVENTS];
};

static struct ring *ring_of(uint64_t lock)
{
    struct ring *rings = labels_shared_table(&agent.segment->releases, sizeof *rings << RING_BITS);
    return rings ? &rings[lock * 0x9e3779b97f4a7c15ULL >> (64 - RING_BITS)] : NULL;
}

static void append(struct ring *ring, struct lock_event event)
{
    ring->events[__atomic_add_fetch(&ring->count, 1, __ATOMIC_RELAXED) % RING_EVENTS] = event;
}

static const struct lock_event *newest_event(const struct ring *ring, uint64_t lock)
{
    for (uint32_t i = 0, count = ring->count; i < RING_EVENTS; i++)
        if (ring->events[(count - i) % RING_EVENTS].lock == lock)
            return &ring->events[(count - i) % RING_EVENTS];
    return NULL;
}

/* The earliest that a hold can have begun which follows this event and ends at `end_ns`. */
static uint64_t next_hold_start(const struct lock_event *event, uint64_t end_ns)
{
    uint64_t start_ns =
        event->taken_ns && event->taken_ns < end_ns ? event->taken_ns : event->at_ns;
    return start_ns < end_ns ? start_ns : end_ns;
}

/* A thread's nodes go when it ends, so a holder is kept as the functions of its stack. */
static uint32_t label_stack(struct thread *thread, uint64_t held_ns)
{
    const struct node *top = frame_node(thread->top);
    struct table_key key = {.place = agent_offset(top), .function = STACK_TAG};
    const struct label_record *known = table_find(&thread->table, key);
    uint32_t *functions = known ? NULL : labels_draft(thread), count = 0;
    if (!functions)
        return known ? agent_offset(known) : 0;
    for (const struct node *node = top; node->parent && count < MAX_STACK_DEPTH;
         node = agent_at(node->parent))
        functions[count++] = node->function;
    uint32_t label = labels_get(LABEL_STACK, functions, count * sizeof *functions, held_ns);
    if (label && labels_at(label)->type == LABEL_STACK)
        table_add(thread, key, labels_at(label));
    return label;
}

void holders_note_waiter(uint64_t lock, uint64_t since_ns)
{
    struct ring *ring = ring_of(lock);
    const struct lock_event *last = ring ? newest_event(ring, lock) : NULL;
    if (ring && (!last || last->holder))
        append(ring, (struct lock_event){.lock = lock, .at_ns = since_ns});
}

void holders_note_release(struct thread *thread, uint64_t lock, uint64_t now_ns)
{
    struct ring *ring = ring_of(lock);
    if (!ring)
        return;
    const struct lock_event *last = newest_event(ring, lock);
    uint64_t since_ns = last ? next_hold_start(last, now_ns) : 0;
    append(ring, (struct lock_event){lock, now_ns, 0, records_main_cause(thread, since_ns, now_ns),
                                     label_stack(thread, since_ns ? now_ns - since_ns : 0)});
}

void holders_find(uint64_t lock, uint64_t start_ns, uint64_t end_ns, struct wait_key *key)
{
    struct ring *ring = ring_of(lock);
    struct lock_event *releases[RING_EVENTS];
    size_t found = 0;
    for (uint32_t i = 0, count = ring ? ring->count : 0; ring && i < RING_EVENTS; i++) {
        struct lock_event *event = &ring->events[(count - i) % RING_EVENTS];
        if (event->lock == lock && event->holder && event->at_ns >= start_ns)
            releases[found++] = event;
    }
    /* Waiters are woken in the order in which they came. */
    for (size_t i = found; i--;) {
        if (!releases[i]->taken_ns) {
            releases[i]->taken_ns = end_ns;
            break;
        }
    }

    uint64_t stretches[RING_EVENTS], most_ns = 0;
    for (size_t i = 0; i < found; i++) {
        uint64_t to_ns = releases[i]->at_ns;
        uint64_t ns = stretches[i] =
            to_ns - (i + 1 < found ? next_hold_start(releases[i + 1], to_ns) : start_ns);
        size_t longest = i;
        for (size_t j = 0; j < i; j++) {
            if (releases[j]->holder == releases[i]->holder) {
                ns += stretches[j];
                longest = stretches[j] > stretches[longest] ? j : longest;
            }
        }
        if (ns >= most_ns) {
            most_ns = ns;
            key->holder = releases[i]->holder;
            key->holder_cause = releases[longest]->cause;
        }
    }
}
