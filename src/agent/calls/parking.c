/*
 * The one lock in the agent is here. It is taken only when stacks are switched, for a few dozen
 * instructions, and never by a signal handler that interrupted the agent.
 */
#include "agent/calls/parking.h"

#include <sys/mman.h>

enum {
    BUCKETS = 1 << 16,
    FIRST_CLASS = 8,
    CLASSES = 40,
    SLAB_BYTES = 256 << 10
};

/* How far a resumed stack pointer may be from the innermost measured frame, in pages. */
enum {
    PAGES_BELOW_FRAME = 1,
    PAGES_ABOVE_FRAME = 16
};

static struct {
    bool locked;
    size_t count;
    struct parked_stack **buckets;
    struct parked_stack *free[CLASSES];
    char *slab, *slab_end;
} lot;

void parking_lock(void)
{
    for (unsigned spins = 0; __atomic_exchange_n(&lot.locked, true, __ATOMIC_ACQUIRE); spins++)
        if (spins > 100)
            system_call(SYS_sched_yield);
}

void parking_unlock(void)
{
    publish(lot.locked, false);
}

static void *map(size_t size)
{
    long address =
        system_call(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return address < 0 ? NULL : (void *)address;
}

static struct parked_stack *allocate(unsigned size_class)
{
    size_t size = (size_t)1 << size_class;
    struct parked_stack *stack = lot.free[size_class];
    if (stack) {
        lot.free[size_class] = stack->next;
        return stack;
    }
    if (size >= SLAB_BYTES)
        return map(size);
    if (size > (size_t)(lot.slab_end - lot.slab)) {
        char *slab = map(SLAB_BYTES);
        if (!slab)
            return NULL;
        lot.slab = slab;
        lot.slab_end = slab + SLAB_BYTES;
    }
    lot.slab += size;
    return (struct parked_stack *)(lot.slab - size);
}

static void release(struct parked_stack *stack)
{
    stack->next = lot.free[stack->size_class];
    lot.free[stack->size_class] = stack;
}

struct parked_stack *parking_new(size_t count)
{
    unsigned size_class = FIRST_CLASS;
    while ((size_t)1 << size_class <
           sizeof(struct parked_stack) + count * sizeof(struct lifted_call))
        size_class++;

    parking_lock();
    if (!lot.buckets)
        lot.buckets = map(BUCKETS * sizeof *lot.buckets);
    struct parked_stack *stack = lot.buckets ? allocate(size_class) : NULL;
    parking_unlock();
    if (stack) {
        stack->size_class = size_class;
        stack->count = (uint32_t)count;
    }
    return stack;
}

void parking_free(struct parked_stack *stack)
{
    parking_lock();
    release(stack);
    parking_unlock();
}

static struct parked_stack **bucket(uint64_t key)
{
    return &lot.buckets[key * 0x9e3779b97f4a7c15ULL >> 48];
}

static struct parked_stack *unlink_stack(struct parked_stack **link)
{
    struct parked_stack *stack = *link;
    *link = stack->next;
    lot.count--;
    return stack;
}

static bool replaces(const struct parked_stack *new, const struct parked_stack *old)
{
    return new->key == old->key && (new->key || new->outermost_sp == old->outermost_sp);
}

void parking_add(struct parked_stack *stack)
{
    parking_lock();
    struct parked_stack **head = bucket(stack->key ? stack->key : stack->innermost_sp / PAGE_BYTES);
    for (struct parked_stack **link = head; *link;) {
        if (replaces(stack, *link))
            release(unlink_stack(link));
        else
            link = &(*link)->next;
    }
    stack->next = *head;
    *head = stack;
    lot.count++;
    parking_unlock();
}

struct parked_stack *parking_take(uint64_t key)
{
    struct parked_stack *stack = NULL;
    if (!lot.count)
        return NULL;
    parking_lock();
    for (struct parked_stack **link = bucket(key); *link; link = &(*link)->next) {
        if ((*link)->key == key) {
            stack = unlink_stack(link);
            break;
        }
    }
    parking_unlock();
    return stack;
}

/* The distance from `sp` up to one of the stack's frames; UINT64_MAX if it is not on that stack. */
static uint64_t distance_on(const struct parked_stack *stack, uint64_t sp)
{
    if (stack->key || sp + PAGES_BELOW_FRAME * PAGE_BYTES < stack->innermost_sp)
        return UINT64_MAX;
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct lifted_call *call = &stack->calls[i];
        if (!(call->flags & LIFTED_FRAMELESS) && call->sp + sizeof sp >= sp)
            return call->sp + sizeof sp - sp;
    }
    return UINT64_MAX;
}

struct parked_stack *parking_take_near(uint64_t sp, uint64_t distance)
{
    struct parked_stack **nearest = NULL;
    if (!lot.count)
        return NULL;
    parking_lock();
    uint64_t page = sp / PAGE_BYTES + PAGES_BELOW_FRAME;
    for (int i = 0; distance && i <= PAGES_BELOW_FRAME + PAGES_ABOVE_FRAME; i++, page--) {
        for (struct parked_stack **link = bucket(page); *link; link = &(*link)->next) {
            uint64_t candidate = distance_on(*link, sp);
            if (candidate < distance) {
                distance = candidate;
                nearest = link;
            }
        }
    }
    struct parked_stack *stack = nearest ? unlink_stack(nearest) : NULL;
    parking_unlock();
    return stack;
}
