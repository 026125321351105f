/* The program may have scribbled on anything that is read here, so each piece is copied first. */
#include "d/consumer/consumer.h"

#include <inttypes.h>
#include <string.h>

#include "d/consumer/notice.h"

enum {
    BORROW_PAUSE_US = 50,
    BORROW_PATIENCE_US = 1000 * 1000,
    FINAL_PATIENCE_US = 100 * 1000
};

static uint64_t merge_samples(struct d_consumer *consumer, struct d_image *image,
                              struct script_workspace *workspace, uint64_t at, uint64_t epoch)
{
    const struct script_program *head = d_program_head(image->program);
    const uint64_t *table = (const uint64_t *)((uint8_t *)workspace + head->samples);
    uint64_t used = __atomic_load_n(&workspace->sample_words_used, __ATOMIC_ACQUIRE);
    struct script_sample *sample = (struct script_sample *)consumer->sample;

    for (used = MIN(used, head->sample_words); at + SCRIPT_SAMPLE_WORDS < used;
         at += SCRIPT_SAMPLE_WORDS + sample->key_words) {
        memcpy(sample, table + at, sizeof *sample);
        if (!sample->key_words || sample->key_words > SCRIPT_KEY_WORDS ||
            sample->key_words > used - at - SCRIPT_SAMPLE_WORDS) {
            consumer->damaged++;
            return used;
        }
        memcpy(sample->key, table + at + SCRIPT_SAMPLE_WORDS, sample->key_words * sizeof *table);
        if ((uint16_t)(sample->key[0] >> 16) > epoch)
            break;
        if (!d_aggregates_merge(consumer->output.aggregates, sample, &image->origin))
            consumer->drops[DROP_AGGREGATION]++;
    }
    return at;
}

static void empty_samples(struct script_workspace *workspace)
{
    if (workspace->sample_words_used)
        memset(workspace->sample_buckets, 0, sizeof workspace->sample_buckets);
    workspace->sample_words_used = 0;
}

/* While `wanted` is set, threads take other workspaces, so the wait is for one firing at most. */
static bool borrow(struct script_workspace *workspace, int64_t patience_us)
{
    int64_t deadline = g_get_monotonic_time() + patience_us;
    bool taken;
    __atomic_store_n(&workspace->wanted, 1, __ATOMIC_SEQ_CST);
    while (!(taken = !__atomic_exchange_n(&workspace->borrowed, 1, __ATOMIC_ACQUIRE)) &&
           g_get_monotonic_time() < deadline)
        g_usleep(BORROW_PAUSE_US);
    __atomic_store_n(&workspace->wanted, 0, __ATOMIC_RELAXED);
    return taken;
}

/* Empties the program's tables that hold more than `least` words. */
static void gather_image(struct d_consumer *consumer, struct d_image *image, uint64_t least,
                         int64_t patience_us)
{
    size_t count = d_image_workspace_count(image);
    for (size_t i = SCRIPT_COMMAND_SLOT + 1; i < count; i++) {
        struct script_workspace *workspace = d_image_workspace(image, i);
        bool is_due =
            workspace->sample_words_used > least || (consumer->is_final && workspace->borrowed);
        if (!is_due || (!borrow(workspace, patience_us) && !consumer->is_final))
            continue;
        merge_samples(consumer, image, workspace, 0, UINT16_MAX);
        empty_samples(workspace);
        __atomic_store_n(&workspace->borrowed, 0, __ATOMIC_RELEASE);
    }
}

void d_consumer_gather_all(struct d_consumer *consumer)
{
    for (guint i = 0; i < consumer->images->len; i++)
        gather_image(consumer, consumer->images->pdata[i], 0,
                     consumer->is_final ? FINAL_PATIENCE_US : BORROW_PATIENCE_US);
}

/*
 * The program's samples are gathered once for a whole firing in the command, so that none arrives
 * between a printa() and the clear() after it, to be lost unseen.
 */
static void gather(void *self, uint64_t epoch)
{
    struct d_consumer *consumer = self;
    struct d_image *image = consumer->firing;
    if (!consumer->has_gathered)
        d_consumer_gather_all(consumer);
    consumer->has_gathered = true;
    if (image)
        consumer->command_cursor =
            merge_samples(consumer, image, d_image_workspace(image, SCRIPT_COMMAND_SLOT),
                          consumer->command_cursor, epoch);
}

struct ring {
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
static bool read_record(struct d_consumer *consumer, struct d_image *image, struct ring *ring)
{
    struct script_record *record = (struct script_record *)consumer->record;
    copy_from_ring(ring, record, ring->next.words);
    *record = ring->next;
    __atomic_store_n(&ring->workspace->ring_tail, ring->tail += record->words, __ATOMIC_RELEASE);

    bool has_next = peek(consumer, ring);
    bool continues = has_next && ring->next.probe == record->probe &&
                     ring->next.tid == record->tid && ring->next.enabling > record->enabling;
    consumer->damaged += !d_output_record(&consumer->output, image, record, continues);
    if (!consumer->firing && !continues)
        consumer->has_gathered = false;
    return has_next;
}

/*
 * Merges the rings by sequence number. One that is taken after `limit` was read waits for the next
 * call, since the same thread's record before it may have reached a ring that was looked at
 * already.
 */
static void read_records(struct d_consumer *consumer, struct d_image *image, size_t workspace_count,
                         uint64_t limit)
{
    const struct script_program *head = d_program_head(image->program);
    struct ring *rings = g_newa(struct ring, workspace_count);
    size_t count = 0;

    for (size_t i = 0; i < workspace_count; i++) {
        struct script_workspace *workspace = d_image_workspace(image, i);
        rings[count] = (struct ring){
            .workspace = workspace,
            .words = (const uint64_t *)((uint8_t *)workspace + head->ring),
            .mask = head->ring_words - 1,
            .tail = workspace->ring_tail,
            .head = __atomic_load_n(&workspace->ring_head, __ATOMIC_ACQUIRE),
        };
        count += peek(consumer, &rings[count]);
    }
    while (count) {
        struct ring *earliest = rings;
        for (size_t i = 1; i < count; i++)
            if (rings[i].next.sequence < earliest->next.sequence)
                earliest = &rings[i];
        if (earliest->next.sequence >= limit)
            break;
        if (!read_record(consumer, image, earliest))
            *earliest = rings[--count];
    }
}

void d_consumer_poll(struct d_consumer *consumer)
{
    for (guint i = 0; i < consumer->images->len; i++) {
        struct d_image *image = consumer->images->pdata[i];
        uint64_t limit = __atomic_load_n(&image->state->sequence, __ATOMIC_ACQUIRE);
        read_records(consumer, image, d_image_workspace_count(image),
                     consumer->is_final ? UINT64_MAX : limit);
        gather_image(consumer, image, d_program_head(image->program)->sample_words / 8,
                     20 * BORROW_PAUSE_US);
    }
    d_output_flush(&consumer->output);
}

void d_consumer_fire(struct d_consumer *consumer, struct d_image *image, uint32_t site)
{
    const struct d_probes *probes = consumer->output.probes;
    struct script_workspace *workspace = d_image_workspace(image, SCRIPT_COMMAND_SLOT);
    if (!site)
        return;
    d_image_fire(image, d_probes_site(probes, site), d_probes_site(probes, probes->error));
    consumer->firing = image;
    consumer->command_cursor = 0;
    read_records(consumer, image, SCRIPT_COMMAND_SLOT + 1, UINT64_MAX);
    merge_samples(consumer, image, workspace, consumer->command_cursor, UINT16_MAX);
    empty_samples(workspace);
    consumer->firing = NULL;
    consumer->has_gathered = false;
    d_output_flush(&consumer->output);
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
        for (guint i = 0; i < consumer->images->len; i++) {
            struct script_state *state = ((struct d_image *)consumer->images->pdata[i])->state;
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
    consumer->images = g_ptr_array_new_with_free_func((GDestroyNotify)d_image_free);
    consumer->output = (struct d_output){
        .program = program, .probes = probes, .gather = gather, .self = consumer, .file = file};
    d_output_init(&consumer->output);
    return consumer;
}

void d_consumer_free(struct d_consumer *consumer)
{
    d_output_clear(&consumer->output);
    g_ptr_array_unref(consumer->images);
    g_free(consumer);
}
