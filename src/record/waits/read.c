#include "record/waits/read.h"

#include <string.h>

#include "estimate/histograms.h"
#include "record/state/thread_reports.h"
#include "record/waits/label_text.h"
#include "record/waits/watch.h"

#define MAX_AMOUNT (1ULL << 48)

/* A JVM has ended this long after it has said that it will. */
enum {
    EXIT_NS = 1000000000
};

struct reader {
    const struct wait_source *source;
    struct segment_reader *segment;
    struct thread_snapshot *snapshot;
};

/* Returns the label's bytes, or NULL. `header` is a copy, which the program cannot change. */
static const void *read_label(const struct reader *reader, uint32_t offset,
                              struct label_record *header)
{
    const struct label_record *label =
        offset ? segment_at_offset(reader->segment, offset, sizeof *label) : NULL;
    if (!label)
        return NULL;
    *header = *label;
    return header->size <= LABEL_MAX_BYTES &&
                   segment_at_offset(reader->segment, offset, sizeof *label + header->size)
               ? label->bytes
               : NULL;
}

static void find_module(const struct reader *reader, struct found_cause *cause)
{
    const GArray *mappings = reader->source->thread->process->mappings;
    for (guint i = 0; i < mappings->len && !cause->module; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        uint64_t start = 0, end = 0, address = cause->address - mapping->bias;
        if (mapping->module)
            binary_extent(mapping->module->binary, &start, &end);
        if (address >= start && address < end) {
            cause->module = mapping->module;
            cause->address = address;
        }
    }
}

/* Fills in the fields one by one, so that the padding of a key stays zero. */
static void read_cause(const struct reader *reader, struct wait_cause from,
                       struct found_cause *cause)
{
    struct label_record label;
    const void *bytes = read_label(reader, from.label, &label);
    cause->kind = from.kind < WAIT_KINDS ? from.kind : WAIT_UNKNOWN;
    cause->syscall = from.syscall;
    cause->detail = from.detail;
    cause->address = from.address;
    if (bytes) {
        cause->label_type = label.type;
        cause->text = label_text(label.type, bytes, label.size);
    }
    if (cause->kind == WAIT_FUTEX && cause->detail != FUTEX_USE_JOIN && cause->address)
        find_module(reader, cause);
}

static void read_holder(const struct reader *reader, const uint32_t *ids, size_t count,
                        struct found_key *key)
{
    for (size_t i = 0; i < MIN(count, FOUND_HOLDER_DEPTH); i++) {
        uint32_t function = reader->source->find_function(reader->source->self, ids[i]);
        if (function != PROFILE_NONE)
            key->holder[key->holder_depth++] = function;
    }
}

/* Adds a blank wait of the node at an offset. NULL if the node is newer than the snapshot. */
static struct found_wait *add_wait(const struct reader *reader, uint32_t node_offset)
{
    struct thread_snapshot *snapshot = reader->snapshot;
    const struct snapshot_node *node =
        snapshot_find(snapshot, reader->segment->address + node_offset);
    if (!node)
        return NULL;
    g_array_set_size(snapshot->waits, snapshot->waits->len + 1);
    struct found_wait *wait = found_wait_at(snapshot->waits, snapshot->waits->len - 1);
    wait->key.place = (uint32_t)(node - snapshot_node_at(snapshot, 0));
    return wait;
}

static void read_times(const struct reader *reader, const struct histogram *from,
                       struct profile_histogram *into)
{
    const uint64_t *octaves[HISTOGRAM_OCTAVES];
    for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++)
        octaves[i] = from->octaves[i] ? segment_at_offset(reader->segment, from->octaves[i],
                                                          HISTOGRAM_STEPS * sizeof **octaves)
                                      : NULL;
    reader->segment->damaged |= !histograms_read(into, from, octaves);
}

static void read_record(const struct reader *reader, uint64_t address,
                        const struct wait_record *record)
{
    if (record->times.sum_ns > reader->source->max_ns || record->count > MAX_AMOUNT) {
        reader->segment->damaged = true;
        return;
    }
    struct found_wait *wait = add_wait(reader, record->key.node);
    if (!wait)
        return;
    struct label_record label;
    const uint32_t *stack = read_label(reader, record->key.holder, &label);
    if (stack && label.type == LABEL_STACK)
        read_holder(reader, stack, label.size / sizeof *stack, &wait->key);
    read_cause(reader, record->key.cause, &wait->key.cause);
    read_cause(reader, record->key.holder_cause, &wait->key.holder_cause);
    read_times(reader, &record->times, &wait->times);
    wait->record = address;
    wait->first_ns = record->first_ns;
    wait->ns = (int64_t)record->times.sum_ns;
    wait->count = (int64_t)record->count;
    wait->bytes = (int64_t)MIN(record->bytes, MAX_AMOUNT);
}

static void read_records(const struct reader *reader)
{
    const struct thread_waits *waits = &reader->source->thread->shared->waits;
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    struct wait_record *address = segment_load(waits->newest);
    for (const struct wait_record *shared; (shared = segment_follow(reader->segment, address));) {
        struct wait_record record = *shared;
        if (!g_hash_table_add(seen, address)) {
            reader->segment->damaged = true;
            return;
        }
        read_record(reader, (uint64_t)address, &record);
        address = record.older;
    }
}

static void add_what_was_watched(const struct reader *reader, const struct watched_wait *watched,
                                 struct found_wait *wait)
{
    if (watched->text) {
        wait->key.cause.label_type = watched->label_type;
        wait->key.cause.text = watched->text;
    }
    wait->is_stuck = watched->is_stuck;
    if (!watched->owner)
        return;
    read_holder(reader, watched->owner_stack, watched->owner_depth, &wait->key);
    if (watched->owner_wait.kind) {
        read_cause(reader, wait_cause_of_arguments(&watched->owner_wait), &wait->key.holder_cause);
        wait->blocker = watched->owner;
        wait->blocker_since_ns = watched->owner_wait.start_ns;
    }
}

static void read_open_wait(const struct reader *reader)
{
    const struct thread_record *thread = reader->source->thread;
    uint64_t end_ns = reader->source->end_ns;
    struct open_wait open;
    if (!watch_read_open_wait(thread, &open) || end_ns <= open.start_ns ||
        end_ns - open.start_ns > reader->source->max_ns)
        return;
    struct found_wait *wait = add_wait(reader, open.node);
    if (!wait)
        return;
    struct wait_cause cause = wait_cause_of_arguments(&open);
    wait_cause_name_lock(&cause, &thread->shared->waits);
    read_cause(reader, cause, &wait->key.cause);
    wait->key.open_since_ns = wait->first_ns = open.start_ns;
    wait->ns = (int64_t)(end_ns - open.start_ns);
    wait->count = 1;
    histograms_add_value(&wait->times, wait->ns, 1);
    if (cause.kind == WAIT_FUTEX && cause.detail == FUTEX_USE_JOIN)
        wait->blocker = (pid_t)cause.address;
    if (thread->watched_wait && thread->watched_wait->start_ns == open.start_ns)
        add_what_was_watched(reader, thread->watched_wait, wait);
}

/* A runtime tells of a deadlock at an attach or at its exit. The thread may have asked for the lock
 * again and again, and a lock with a timeout may have let it go on since. */
static void add_reported_deadlock(const struct reader *reader)
{
    const struct thread_record *thread = reader->source->thread;
    GArray *waits = reader->snapshot->waits;
    struct thread_name lock;
    pid_t owner = thread_reports_deadlock(thread, &lock);
    struct found_wait *open = waits->len ? found_wait_at(waits, waits->len - 1) : NULL;
    if (!owner || !open || !open->key.open_since_ns ||
        (thread->shared->first_call_at_ns && reader->source->end_ns > lock.given_ns + EXIT_NS))
        return;
    open->blocker = owner;
    open->blocker_since_ns = 0;
    for (guint i = 0; i < waits->len; i++) {
        struct found_cause *cause = &found_wait_at(waits, i)->key.cause;
        if (found_wait_at(waits, i)->key.place == open->key.place && !cause->text &&
            (cause->kind == WAIT_FUTEX || cause->kind == WAIT_UNKNOWN)) {
            cause->kind = WAIT_FUTEX;
            cause->label_type = LABEL_LOCK;
            cause->text = label_text(LABEL_LOCK, lock.text, sizeof lock.text);
        }
    }
}

/* The part of a wait that came before the baseline is in whichever record it has gone to since. */
static void subtract_open_wait(GArray *waits, const struct found_wait *before)
{
    struct found_wait *best = NULL;
    for (guint i = 0; i < waits->len; i++) {
        struct found_wait *wait = found_wait_at(waits, i);
        if (wait->key.place == before->key.place &&
            wait->key.cause.syscall == before->key.cause.syscall && wait->ns >= before->ns &&
            (!best || wait->times.max_ns > best->times.max_ns))
            best = wait;
    }
    if (best)
        best->ns -= before->ns;
}

static void subtract(GArray *waits, const GArray *baseline)
{
    g_autoptr(GHashTable) by_record = found_waits_by_record(waits);
    for (guint i = 0; i < baseline->len; i++) {
        const struct found_wait *before = found_wait_at(baseline, i);
        struct found_wait *wait = g_hash_table_lookup(by_record, (void *)before->record);
        if (!before->record) {
            subtract_open_wait(waits, before);
        } else if (wait) {
            wait->ns -= MIN(wait->ns, before->ns);
            wait->count -= MIN(wait->count, before->count);
            wait->bytes -= MIN(wait->bytes, before->bytes);
            histograms_subtract(&wait->times, &before->times);
        }
    }
}

/* After an attach, a runtime's thread is in its root until its first event. The snapshot then ends
 * with the calls that the runtime has said it was in, whose nodes have no address. */
static uint32_t running_node(const struct thread_snapshot *snapshot)
{
    uint32_t last = snapshot->nodes->len - 1;
    return snapshot_node_at(snapshot, last)->address ? 0 : last;
}

void waits_read(const struct wait_source *source, struct thread_snapshot *snapshot)
{
    const struct thread_record *thread = source->thread;
    struct reader reader = {source, &thread->process->exec->reader, snapshot};
    snapshot->waits = found_waits_new();
    read_records(&reader);
    read_open_wait(&reader);
    add_reported_deadlock(&reader);
    if (thread->baseline)
        subtract(snapshot->waits, thread->baseline->waits);
    for (guint i = 0; i < snapshot->waits->len; i++) {
        struct found_wait *wait = found_wait_at(snapshot->waits, i);
        wait->key.place = wait->key.place ?: running_node(snapshot);
        snapshot_details_of(snapshot, snapshot_node_at(snapshot, wait->key.place))->waited_ns +=
            (uint64_t)wait->ns;
    }
}
