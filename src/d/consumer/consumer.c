/*
 * The traced program can write anywhere in the observer memory. Each record and partial aggregate
 * is therefore copied out first, and only the copy is checked and used.
 */
#include "d/consumer/consumer.h"

#include <inttypes.h>
#include <string.h>

#include "d/providers/notice.h"

enum {
    LOCK_PAUSE_US = 50,
    LOCK_TIMEOUT_US = 1000 * 1000,
    FINAL_TIMEOUT_US = 100 * 1000
};

static uint64_t merge_partials(struct d_consumer *consumer, struct d_exec *exec,
                               struct script_workspace *workspace, uint64_t at, uint64_t epoch)
{
    const struct script_program *head = d_program_head(exec->program);
    const uint64_t *table = (const uint64_t *)((uint8_t *)workspace + head->partials);
    uint64_t used = __atomic_load_n(&workspace->partial_words_used, __ATOMIC_ACQUIRE);
    struct d_origin origin = d_output_origin(&consumer->output, exec);
    struct script_partial *partial = (struct script_partial *)consumer->partial;

    for (used = MIN(used, head->partial_words); at + SCRIPT_PARTIAL_WORDS < used;
         at += SCRIPT_PARTIAL_WORDS + partial->key_words) {
        memcpy(partial, table + at, sizeof *partial);
        if (!partial->key_words || partial->key_words > SCRIPT_KEY_WORDS ||
            partial->key_words > used - at - SCRIPT_PARTIAL_WORDS) {
            consumer->damaged++;
            return used;
        }
        memcpy(partial->key, table + at + SCRIPT_PARTIAL_WORDS, partial->key_words * sizeof *table);
        if ((uint16_t)(partial->key[0] >> 16) > epoch)
            break;
        if (!d_aggregates_merge(consumer->output.aggregates, partial, &origin))
            consumer->drops[DROP_AGGREGATION]++;
    }
    return at;
}

static void empty_partials(struct script_workspace *workspace)
{
    if (workspace->partial_words_used)
        memset(workspace->partial_buckets, 0, sizeof workspace->partial_buckets);
    workspace->partial_words_used = 0;
}

/* While `consumer_waits` is set, threads take other workspaces, so the wait is for one firing at
 * most. */
static bool lock_workspace(struct script_workspace *workspace, int64_t timeout_us)
{
    int64_t deadline = g_get_monotonic_time() + timeout_us;
    bool taken;
    __atomic_store_n(&workspace->consumer_waits, 1, __ATOMIC_SEQ_CST);
    while (!(taken = !__atomic_exchange_n(&workspace->locked, 1, __ATOMIC_ACQUIRE)) &&
           g_get_monotonic_time() < deadline)
        g_usleep(LOCK_PAUSE_US);
    __atomic_store_n(&workspace->consumer_waits, 0, __ATOMIC_RELAXED);
    return taken;
}

/* Empties the program's tables that hold more than `min_words` words. */
static void merge_exec(struct d_consumer *consumer, struct d_exec *exec, uint64_t min_words,
                       int64_t timeout_us)
{
    size_t count = d_exec_workspace_count(exec);
    for (size_t i = SCRIPT_COMMAND_SLOT + 1; i < count; i++) {
        struct script_workspace *workspace = d_exec_workspace(exec, i);
        bool is_due =
            workspace->partial_words_used > min_words || (consumer->is_final && workspace->locked);
        if (!is_due || (!lock_workspace(workspace, timeout_us) && !consumer->is_final))
            continue;
        merge_partials(consumer, exec, workspace, 0, UINT16_MAX);
        empty_partials(workspace);
        __atomic_store_n(&workspace->locked, 0, __ATOMIC_RELEASE);
    }
}

void d_consumer_merge_all(struct d_consumer *consumer)
{
    for (guint i = 0; i < consumer->execs->len; i++)
        merge_exec(consumer, consumer->execs->pdata[i], 0,
                   consumer->is_final ? FINAL_TIMEOUT_US : LOCK_TIMEOUT_US);
}

/*
 * The program's tables are merged only once for all the actions of one firing. Otherwise an update
 * could arrive between a printa() and the clear() after it, and would never be printed.
 */
static void merge(void *self, uint64_t epoch)
{
    struct d_consumer *consumer = self;
    struct d_exec *exec = consumer->firing;
    if (!consumer->has_merged)
        d_consumer_merge_all(consumer);
    consumer->has_merged = true;
    if (exec)
        consumer->command_cursor =
            merge_partials(consumer, exec, d_exec_workspace(exec, SCRIPT_COMMAND_SLOT),
                           consumer->command_cursor, epoch);
}

struct ring {
    struct d_exec *exec;
    uint64_t limit; /* see read_records() */
    struct script_workspace *workspace;
    const uint64_t *words;
    uint64_t mask, tail, head;
    struct script_record next;
};

static void copy_from_ring(const struct ring *ring, void *to, uint64_t count)
{
    uint64_t start = ring->tail & ring->mask, first = MIN(count, ring->mask + 1 - start);
    memcpy(to, ring->words + start, first * sizeof(uint64_t));
    memcpy((uint64_t *)to + first, ring->words, (count - first) * sizeof(uint64_t));
}

/* Reads the head of the next record. If that is damaged, the rest of the ring is given up. */
static bool peek(struct d_consumer *consumer, struct ring *ring)
{
    uint64_t waiting = ring->head - ring->tail;
    if (waiting >= SCRIPT_RECORD_HEAD_WORDS && waiting <= ring->mask + 1) {
        copy_from_ring(ring, &ring->next, SCRIPT_RECORD_HEAD_WORDS);
        if (ring->next.words >= SCRIPT_RECORD_HEAD_WORDS &&
            ring->next.words <= MIN(waiting, SCRIPT_RECORD_WORDS))
            return true;
    }
    consumer->damaged += waiting > 0;
    __atomic_store_n(&ring->workspace->ring_tail, ring->tail = ring->head, __ATOMIC_RELEASE);
    return false;
}

/* Returns whether the ring has another. */
static bool read_record(struct d_consumer *consumer, struct ring *ring)
{
    struct script_record *record = (struct script_record *)consumer->record;
    copy_from_ring(ring, record, ring->next.words);
    *record = ring->next;
    __atomic_store_n(&ring->workspace->ring_tail, ring->tail += record->words, __ATOMIC_RELEASE);

    bool has_next = peek(consumer, ring);
    bool continues = has_next && ring->next.probe == record->probe &&
                     ring->next.tid == record->tid && ring->next.enabling > record->enabling;
    consumer->damaged += !d_output_record(&consumer->output, ring->exec, record, continues);
    if (!consumer->firing && !continues)
        consumer->has_merged = false;
    return has_next;
}

/* Appends those of an exec's first rings that hold a record. */
static void find_rings(struct d_consumer *consumer, struct d_exec *exec, size_t workspace_count,
                       uint64_t limit, GArray *rings)
{
    const struct script_program *head = d_program_head(exec->program);
    for (size_t i = 0; i < workspace_count; i++) {
        struct script_workspace *workspace = d_exec_workspace(exec, i);
        struct ring ring = {
            .exec = exec,
            .limit = limit,
            .workspace = workspace,
            .words = (const uint64_t *)((uint8_t *)workspace + head->ring),
            .mask = head->ring_words - 1,
            .tail = workspace->ring_tail,
            .head = __atomic_load_n(&workspace->ring_head, __ATOMIC_ACQUIRE),
        };
        if (peek(consumer, &ring))
            g_array_append_val(rings, ring);
    }
}

/*
 * Reads the rings in the order of their records' sequence numbers. A record numbered from its
 * ring's limit on is left for the next call: its thread may have changed workspaces, and its record
 * before this one may have reached a ring after that ring's head was read.
 */
static void read_records(struct d_consumer *consumer, GArray *found)
{
    struct ring *rings = (struct ring *)found->data;
    for (size_t count = found->len; count;) {
        struct ring *earliest = rings;
        for (size_t i = 1; i < count; i++)
            if (rings[i].next.sequence < earliest->next.sequence)
                earliest = &rings[i];
        if (earliest->next.sequence >= earliest->limit || !read_record(consumer, earliest))
            *earliest = rings[--count];
    }
}

static uint64_t limit_of(const struct d_consumer *consumer, const struct d_exec *exec)
{
    return consumer->is_final ? UINT64_MAX
                              : __atomic_load_n(&d_exec_counters(exec)->sequence, __ATOMIC_ACQUIRE);
}

void d_consumer_poll(struct d_consumer *consumer)
{
    g_autoptr(GArray) rings = g_array_new(false, false, sizeof(struct ring));
    uint64_t shared_limit = 0;
    for (guint i = 0; i < consumer->execs->len; i++) {
        struct d_exec *exec = consumer->execs->pdata[i];
        uint64_t limit = exec->first ? shared_limit : limit_of(consumer, exec);
        shared_limit = i ? shared_limit : limit;
        find_rings(consumer, exec, d_exec_workspace_count(exec), limit, rings);
    }
    read_records(consumer, rings);
    for (guint i = 0; i < consumer->execs->len; i++) {
        struct d_exec *exec = consumer->execs->pdata[i];
        merge_exec(consumer, exec, d_program_head(exec->program)->partial_words / 8,
                   20 * LOCK_PAUSE_US);
    }
    d_output_flush(&consumer->output);
}

void d_consumer_finish_firing(struct d_consumer *consumer, struct d_exec *exec)
{
    struct script_workspace *workspace = d_exec_workspace(exec, SCRIPT_COMMAND_SLOT);
    g_autoptr(GArray) rings = g_array_new(false, false, sizeof(struct ring));
    consumer->firing = exec;
    consumer->command_cursor = 0;
    find_rings(consumer, exec, SCRIPT_COMMAND_SLOT + 1, UINT64_MAX, rings);
    read_records(consumer, rings);
    merge_partials(consumer, exec, workspace, consumer->command_cursor, UINT16_MAX);
    empty_partials(workspace);
    consumer->firing = NULL;
    consumer->has_merged = false;
    d_output_flush(&consumer->output);
}

void d_consumer_fire(struct d_consumer *consumer, struct d_exec *exec, uint32_t site)
{
    if (!site)
        return;
    d_exec_fire(exec, consumer->output.probes->site_table->data, site);
    d_consumer_finish_firing(consumer, exec);
}

static void report(uint64_t count, const char *what, const char *detail)
{
    if (count)
        d_notice("%" PRIu64 " %s%s%s", count, what, count == 1 ? "" : "s", detail);
}

void d_consumer_report_drops(struct d_consumer *consumer)
{
    static const char *const wordings[DROP_KINDS][2] = {
        [DROP_RECORD] = {"drop", ""},
        [DROP_AGGREGATION] = {"aggregation drop", ""},
        [DROP_VARIABLE] = {"dynamic variable drop", ""},
        [DROP_SPECULATIVE_RECORD] = {"speculative drop", ""},
        [DROP_SPECULATION] = {"failed speculation", " (no speculative buffer available)"},
        [DROP_FIRING] = {"probe firing drop", " (too many threads)"},
    };
    for (int kind = 0; kind < DROP_KINDS; kind++) {
        uint64_t count = consumer->drops[kind];
        for (guint i = 0; i < consumer->execs->len; i++) {
            struct script_state *state = ((struct d_exec *)consumer->execs->pdata[i])->state;
            count += __atomic_exchange_n(&state->drops[kind], 0, __ATOMIC_RELAXED);
        }
        report(count, wordings[kind][0], wordings[kind][1]);
        consumer->drops[kind] = 0;
    }
    report(consumer->damaged, "damaged record", " (the program wrote over calltime's memory)");
    consumer->damaged = 0;
}

struct d_consumer *d_consumer_new(struct d_program *program, const struct d_probes *probes,
                                  FILE *file)
{
    struct d_consumer *consumer = g_new0(struct d_consumer, 1);
    consumer->execs = g_ptr_array_new_with_free_func((GDestroyNotify)d_exec_free);
    consumer->output = (struct d_output){
        .program = program, .probes = probes, .merge = merge, .self = consumer, .file = file};
    d_output_init(&consumer->output);
    return consumer;
}

void d_consumer_free(struct d_consumer *consumer)
{
    d_output_clear(&consumer->output);
    g_ptr_array_unref(consumer->execs);
    g_free(consumer);
}
