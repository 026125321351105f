#include "agent/waits/labels.h"

#include "agent/calls/memory.h"

enum {
    MAX_LABELS = 8192,
    SLOTS = 2 * MAX_LABELS
};

/* An open-addressed set that only grows, so it needs no lock. */
struct label_table {
    uint32_t count;
    uint32_t slots[SLOTS];
};

void *labels_shared_table(uint32_t *place, size_t size)
{
    uint32_t known = __atomic_load_n(place, __ATOMIC_ACQUIRE);
    void *fresh = known ? NULL : memory_take_for_good(size);
    if (fresh && __atomic_compare_exchange_n(place, &known, agent_offset(fresh), false,
                                             __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
        return fresh;
    return known ? agent_at(known) : NULL;
}

/* This is FNV-1a. */
static uint32_t hash_of(const uint8_t *bytes, size_t size)
{
    uint32_t hash = 2166136261;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ bytes[i]) * 16777619;
    return hash ^ hash >> 16;
}

static uint32_t make(enum label_type type, const void *bytes, size_t size)
{
    struct label_record *label = memory_take_for_good(sizeof *label + size);
    if (!label)
        return 0;
    *label = (struct label_record){type, (uint16_t)size};
    memcpy(label->bytes, bytes, size);
    return agent_offset(label);
}

/* Returns 0 if the label is new and may not be added. */
static uint32_t find_or_add(struct label_table *table, enum label_type type, const void *bytes,
                            size_t size, bool may_add)
{
    uint32_t fresh = 0;
    for (uint32_t i = hash_of(bytes, size), end = i + SLOTS; i != end; i++) {
        uint32_t *slot = &table->slots[i % SLOTS], known = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
        if (!known) {
            if (!may_add || !(fresh = fresh ?: make(type, bytes, size)))
                return 0;
            if (__atomic_compare_exchange_n(slot, &known, fresh, false, __ATOMIC_ACQ_REL,
                                            __ATOMIC_ACQUIRE)) {
                __atomic_add_fetch(&table->count, 1, __ATOMIC_RELAXED);
                return fresh;
            }
        }
        const struct label_record *label = labels_at(known);
        if (label->type == type && label->size == size && memcmp(label->bytes, bytes, size) == 0)
            return known;
    }
    return 0;
}

uint32_t labels_get(enum label_type type, const void *bytes, size_t size, uint64_t wait_ns)
{
    struct label_table *table = labels_shared_table(&agent.segment->labels, sizeof *table);
    if (!table)
        return 0;
    return find_or_add(table, type, bytes, size < LABEL_MAX_BYTES ? size : LABEL_MAX_BYTES,
                       labels_has_room(table->count, MAX_LABELS, wait_ns))
               ?: find_or_add(table, LABEL_TOO_MANY, "", 0, true);
}

void *labels_draft(struct thread *thread)
{
    return thread->waits.draft ?: (thread->waits.draft = memory_take(thread, LABEL_MAX_BYTES));
}
