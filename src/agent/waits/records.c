#include "agent/waits/records.h"

#include "agent/calls/latency.h"
#include "agent/calls/table.h"
#include "agent/waits/labels.h"

enum {
    MAX_RECORDS = 4096, /* of one thread, but for those that name no object */
    RETRY_NS = 100000,
    HOLDER_WAITS = 8 /* so many of a holder's latest waits tell what it was doing */
};

/* Keeps records apart from the nodes and latencies in the thread's table. No function has it. */
#define RECORD_TAG UINT32_MAX

static uint64_t hash_of(uint64_t hash, struct wait_cause cause)
{
    hash = (hash + cause.address) * 0x9e3779b97f4a7c15ULL;
    return (hash + ((uint64_t)cause.label << 16) + cause.syscall) * 0x9e3779b97f4a7c15ULL;
}

/* Returns the key's record, or NULL and the place in the thread's table where it belongs. */
static struct wait_record *find(const struct thread *thread, const struct wait_key *key,
                                struct table_key *place)
{
    uint64_t hash = hash_of(hash_of(key->holder, key->cause), key->holder_cause);
    for (*place = (struct table_key){key->node, (uint32_t)(hash >> 32), RECORD_TAG};;
         place->caller++) {
        struct wait_record *record = table_find(&thread->table, *place);
        if (!record || memcmp(&record->key, key, sizeof *key) == 0)
            return record;
    }
}

static struct wait_record *find_or_add(struct thread *thread, struct finished_wait *wait)
{
    struct table_key place;
    struct wait_record *record = find(thread, &wait->key, &place);
    if (!record && !labels_has_room(thread->waits.record_count, MAX_RECORDS, wait->ns)) {
        wait->key = (struct wait_key){wait->key.cause, .node = wait->key.node};
        wait->key.cause.address = 0;
        wait->key.cause.label = labels_get(LABEL_TOO_MANY, "", 0, 0);
        record = find(thread, &wait->key, &place);
    }
    if (record)
        return record;
    record = memory_take(thread, sizeof *record);
    if (!record || !table_add(thread, place, record))
        return NULL;
    record->key = wait->key;
    record->first_ns = wait->end_ns;
    record->times.min_ns = UINT64_MAX;
    record->older = thread->waits.newest;
    publish(thread->waits.newest, record);
    thread->waits.record_count++;
    return record;
}

static void remember(struct thread *thread, struct recent_wait wait)
{
    if (!thread->waits.recent)
        publish(thread->waits.recent, memory_take(thread, sizeof *thread->waits.recent));
    struct recent_waits *recent = thread->waits.recent;
    if (!recent)
        return;
    recent->waits[recent->count % RECENT_WAITS] = wait;
    publish(recent->count, recent->count + 1);
}

void records_remember(struct thread *thread, struct wait_cause cause, uint64_t ns, uint64_t end_ns)
{
    remember(thread, (struct recent_wait){cause, ns, end_ns, 0});
}

void records_add(struct thread *thread, struct finished_wait *wait)
{
    struct wait_cause cause = wait->key.cause; /* a full table takes its object away */
    struct wait_record *record = find_or_add(thread, wait);
    bool has_blocked = record && cause.kind != WAIT_PREEMPTED;
    remember(thread, (struct recent_wait){cause, wait->ns, wait->end_ns,
                                          has_blocked ? agent_offset(record) : 0});
    if (!record)
        return;
    latency_count(thread, &record->times, wait->ns / wait->count, wait->count);
    record->count += wait->count;
    record->bytes += wait->bytes;
}

uint64_t records_waiting_since(const struct thread *thread, uint64_t now_ns)
{
    const struct recent_waits *recent = thread->waits.recent;
    const struct recent_wait *last =
        recent ? &recent->waits[(recent->count - 1) % RECENT_WAITS] : NULL;
    return last && last->cause.kind == WAIT_FUTEX && last->cause.detail == FUTEX_USE_TIMER &&
                   now_ns - last->end_ns < RETRY_NS
               ? last->end_ns - last->ns
               : now_ns;
}

struct wait_cause records_main_cause(const struct thread *thread, uint64_t from_ns, uint64_t to_ns)
{
    const struct recent_waits *recent = thread->waits.recent;
    struct wait_cause cause = {0};
    uint64_t all_ns = 0, longest_ns = 0, oldest_ns = to_ns;
    for (uint64_t age = 1; recent && age <= HOLDER_WAITS; age++) {
        const struct recent_wait *wait = &recent->waits[(recent->count - age) % RECENT_WAITS];
        uint64_t ns = wait->end_ns <= from_ns             ? 0
                      : wait->end_ns - from_ns < wait->ns ? wait->end_ns - from_ns
                                                          : wait->ns;
        all_ns += ns;
        oldest_ns = wait->end_ns - wait->ns < oldest_ns ? wait->end_ns - wait->ns : oldest_ns;
        if (ns > longest_ns) {
            longest_ns = ns;
            cause = wait->cause;
        }
    }
    /* The stretch that is remembered stands for the whole. */
    from_ns = recent && oldest_ns > from_ns ? oldest_ns : from_ns;
    return 2 * all_ns > to_ns - from_ns ? cause : (struct wait_cause){0};
}
