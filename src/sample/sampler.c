#include "sample/sampler.h"

#include <string.h>

#include "process/clock.h"
#include "sample/peek.h"
#include "sample/punctual.h"
#include "sample/trail.h"

/* Short runs need every sample they can get; long ones have plenty. */
enum {
    FAST_PERIOD_NS = 80000,
    NATIVE_PERIOD_NS =
        200000, /* where samples of the instruction pointer bear most of the weight */
    /* With its jitter, this leaves two polls in any millisecond, which a long call needs. */
    SLOW_PERIOD_NS = 400000,
    MAX_JITTER_NS = 75000,
    MAX_PERIOD_NS = 10000000,
    SLOWING_FACTOR = 20000
};
/* A pass that comes late says no more about the time missed than one that is punctual. */
enum {
    MAX_PERIODS_WEIGHED = 4
};
enum {
    BUSY_CALL_NS = 200,
    MAX_BUSY_THREADS = 4,
    LOOKS = 4,
    LOOK_GAP_NS = 1200
};
enum {
    MAX_STACK_DEPTH = 256,
    MAX_STACKS = 50000,
    STACKS_PER_STRIDE = 1000
};

struct sampler {
    const struct clock_scale *clock;
    GMutex lock;
    GPtrArray *segments, *threads;
    GThread *thread;
    bool stopping;
};

static guint hash_stack(const void *item)
{
    const struct stack_sample *stack = item;
    uint64_t hash = 0;
    for (uint32_t i = 0; i < stack->count; i++)
        hash = (hash + stack->nodes[i]) * 0x9e3779b97f4a7c15ULL;
    return (guint)(hash >> 32);
}

static gboolean stacks_equal(const void *a, const void *b)
{
    const struct stack_sample *left = a, *right = b;
    return left->count == right->count &&
           !memcmp(left->nodes, right->nodes, left->count * sizeof *left->nodes);
}

static const struct frame *top_frame(const struct samples *samples)
{
    return peek_at(samples->reader, (uint64_t)segment_load(samples->thread->top),
                   sizeof(struct frame));
}

uint64_t sampler_top_node(const struct samples *samples)
{
    const struct frame *top = top_frame(samples);
    return top ? peek_node_of(samples->reader, top) : 0;
}

bool sampler_is_in_syscall(const struct samples *samples)
{
    const struct frame *top = top_frame(samples);
    const struct node *node =
        top && frame_flags(top) & FRAME_TIMED
            ? peek_at(samples->reader, peek_node_of(samples->reader, top), sizeof *node)
            : NULL;
    return samples->thread->request.state != REQUEST_IDLE ||
           (node && (node->function & (FUNCTION_WRAPS_SYSCALL | FUNCTION_DEFINED)) ==
                        FUNCTION_WRAPS_SYSCALL);
}

static bool is_pair(const struct segment_reader *reader, uint64_t address)
{
    const struct node *node = peek_at(reader, address, sizeof *node);
    return node && node->flags & NODE_PAIR;
}

static struct stack_sample *sample_stack(struct samples *samples)
{
    const struct segment_reader *reader = samples->reader;
    struct stack_sample *stack = g_alloca(sizeof *stack + MAX_STACK_DEPTH * sizeof *stack->nodes);
    uint64_t top = (uint64_t)segment_load(samples->thread->top),
             bottom = (uint64_t)samples->thread->frames;

    /* The innermost frames change first, so all are read before any node is looked at. */
    *stack = (struct stack_sample){0};
    for (const struct frame *frame; top >= bottom && stack->count < MAX_STACK_DEPTH &&
                                    (frame = peek_at(reader, top, sizeof *frame));
         top -= sizeof *frame)
        stack->nodes[stack->count++] = peek_node_of(reader, frame);
    uint32_t pairs = 0;
    while (pairs < stack->count && is_pair(reader, stack->nodes[pairs]))
        pairs++;
    if (!pairs || pairs == stack->count)
        return NULL;
    stack->count = pairs + 1;

    struct stack_sample *known = g_hash_table_lookup(samples->stacks, stack);
    if (!known && g_hash_table_size(samples->stacks) < MAX_STACKS) {
        known = g_memdup2(stack, sizeof *stack + stack->count * sizeof *stack->nodes);
        g_hash_table_add(samples->stacks, known);
    }
    return known;
}

static struct node_polls *polls_of(struct samples *samples, uint64_t node)
{
    struct node_polls *found = g_hash_table_lookup(samples->nodes, (void *)node);
    if (!found)
        g_hash_table_insert(samples->nodes, (void *)node, found = g_new0(struct node_polls, 1));
    return found;
}

static void remember(struct samples *samples, uint64_t node, uint64_t now_ns)
{
    struct stretch *last = &samples->history[samples->stretches % SAMPLER_HISTORY];
    if (last->node == node) {
        last->last_ns = now_ns;
        return;
    }
    /* A stretch of one poll tells nothing, and is written over. */
    samples->stretches += last->last_ns > last->first_ns;
    samples->history[samples->stretches % SAMPLER_HISTORY] = (struct stretch){node, now_ns, now_ns};
}

uint64_t sampler_node_at(const struct samples *samples, uint64_t time_ns)
{
    for (const struct stretch *at = samples->history; at < samples->history + SAMPLER_HISTORY; at++)
        if (at->first_ns <= time_ns && time_ns <= at->last_ns)
            return at->node;
    return 0;
}

void sampler_add_sample(struct samples *samples, const struct sample *sample, uint64_t cost_ns,
                        uint64_t slowdown_ns)
{
    uint64_t node = sample->node, cost_node = node;
    if (!node && samples->trail) {
        node = trail_node(samples->trail, sample->time_ns);
        cost_node = trail_node_in_hook(samples->trail, sample->time_ns);
    }
    if (!node)
        return;
    polls_of(samples, node)->sampled_ns += sample->cpu_ns;
    polls_of(samples, node)->slowdown_ns += slowdown_ns;
    polls_of(samples, node)->samples++;
    if (cost_ns)
        polls_of(samples, cost_node)->sampled_cost_ns += cost_ns;
}

uint64_t sampler_node_near(struct samples *samples, uint64_t time_ns)
{
    samples->trail = samples->trail ?: trail_new();
    return trail_node(samples->trail, time_ns);
}

static void extend_trail(struct samples *samples, uint64_t now_ns, uint64_t node, bool in_hook)
{
    if (!samples->trail && samples->reader->segment->event_code.adapter_end)
        samples->trail = trail_new();
    if (samples->trail)
        trail_add(samples->trail, now_ns, node, in_hook);
}

/* Time that is in none of the thread's spans must not be in its polls. */
bool sampler_is_left_out(const struct samples *samples)
{
    const struct thread *thread = samples->thread;
    return thread->state != THREAD_RUNNING || thread->in_own_work || thread->muted ||
           thread->request.state != REQUEST_IDLE ||
           (samples->process && samples->process->world_stopped);
}

/* A number that changes when the innermost call does. A stub counts only on the call's edge. */
static uint64_t progress_of(const struct samples *samples, const struct frame *top,
                            uint64_t address)
{
    const struct segment_reader *reader = samples->reader;
    const struct node *node = frame_is_full(top) ? NULL : peek_at(reader, address, sizeof *node);
    const struct edge *edge =
        node ? peek_at(reader, (uint64_t)(top[-1].row + edge_column(node->function)), sizeof *edge)
             : NULL;
    return address + samples->thread->span_start_ns + samples->thread->managed_calls +
           (edge ? (uint64_t)edge->credit << 32 : 0);
}

static void poll_thread(struct samples *samples, uint64_t weight_ns, uint64_t now_ns)
{
    const struct frame *top = top_frame(samples);
    bool in_hook = segment_load(samples->thread->busy);
    if (!top || sampler_is_left_out(samples)) {
        extend_trail(samples, now_ns, 0, false);
        return;
    }
    uint64_t node = peek_node_of(samples->reader, top), progress = progress_of(samples, top, node);
    bool has_moved = progress != samples->last_progress;
    if (has_moved) {
        const struct segment_reader *reader = samples->reader;
        bool overflowed = reader->segment->contexts >= reader->settings->context_limit;
        /* The more stacks there are, the rarer and heavier their samples. */
        samples->stack_stride = 1 + g_hash_table_size(samples->stacks) / STACKS_PER_STRIDE;
        bool due = overflowed && !in_hook && ++samples->stack_turn % samples->stack_stride == 0;
        samples->last_stack = due ? sample_stack(samples) : NULL;
        samples->last_polls = polls_of(samples, node);
        samples->last_progress = progress;
    }
    samples->last_managed_calls = samples->thread->managed_calls;
    remember(samples, node, now_ns);
    extend_trail(samples, now_ns, node, in_hook);

    struct node_polls *polls = samples->last_polls;
    polls->ns += weight_ns;
    polls->no_progress_ns += has_moved ? 0 : weight_ns;
    polls->hook_ns += in_hook ? weight_ns : 0;
    polls->stalled_hook_ns += in_hook && !has_moved ? weight_ns : 0;
    polls->count++;
    if (samples->last_stack)
        samples->last_stack->ns += weight_ns * (has_moved ? samples->stack_stride : 1);
}

/*
 * A runtime's methods have nothing but polls to go by. Waking up costs far more than a look, so a
 * thread that is thick with their calls gets several. Returns whether there was one.
 */
static bool poll_threads(struct sampler *sampler, uint64_t weight_ns)
{
    struct samples *busy[MAX_BUSY_THREADS];
    size_t busy_count = 0;
    bool any_managed = false;
    uint64_t now_ns = (uint64_t)g_get_monotonic_time() * 1000;
    for (guint i = 0; i < sampler->threads->len; i++) {
        struct samples *samples = sampler->threads->pdata[i];
        uint64_t calls = segment_load(samples->thread->managed_calls) - samples->last_managed_calls;
        any_managed |= calls > 0;
        if (!sampler_is_left_out(samples))
            long_calls_look(samples->long_calls);
        if (calls > weight_ns / BUSY_CALL_NS && busy_count < MAX_BUSY_THREADS)
            busy[busy_count++] = samples;
        else
            poll_thread(samples, weight_ns, now_ns);
    }
    uint64_t due = 0;
    for (int look = 0; busy_count && look < LOOKS; look++) {
        while (clock_now(sampler->clock) < due)
            ;
        due = clock_now(sampler->clock) + LOOK_GAP_NS;
        for (size_t i = 0; i < busy_count; i++)
            poll_thread(busy[i], weight_ns / LOOKS, now_ns);
    }
    return any_managed;
}

static void *run(void *argument)
{
    struct sampler *sampler = argument;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint64_t started = clock_now(sampler->clock), last = started, period = FAST_PERIOD_NS;

    punctual_begin();
    while (!segment_load(sampler->stopping)) {
        /* Uneven periods do not beat with the program's loops. */
        double jitter = (double)MIN(period / 2, MAX_JITTER_NS);
        long sleep_ns = (long)((double)period + g_rand_double_range(random, -jitter, jitter));
        nanosleep(&(struct timespec){.tv_nsec = sleep_ns}, NULL);

        g_mutex_lock(&sampler->lock);
        uint64_t now = clock_now(sampler->clock);
        uint64_t weight = MIN(now - last, MAX_PERIODS_WEIGHED * period);
        bool any_managed = poll_threads(sampler, weight);
        for (guint i = 0; i < sampler->segments->len; i++) {
            struct segment *segment =
                ((struct segment_reader *)sampler->segments->pdata[i])->segment;
            segment->heartbeat++;
            segment->recorder_now_ns = now;
        }
        g_mutex_unlock(&sampler->lock);

        last = now;
        period = CLAMP((now - started) / SLOWING_FACTOR,
                       any_managed ? FAST_PERIOD_NS : NATIVE_PERIOD_NS, SLOW_PERIOD_NS);
        /* With many threads, sampling takes at most a tenth of a processor. */
        period = MIN(MAX(period, 10 * (clock_now(sampler->clock) - now)), MAX_PERIOD_NS);
    }
    return NULL;
}

struct sampler *sampler_new(const struct clock_scale *clock)
{
    struct sampler *sampler = g_new(struct sampler, 1);
    *sampler = (struct sampler){clock, .segments = g_ptr_array_new(), .threads = g_ptr_array_new()};
    g_mutex_init(&sampler->lock);
    return sampler;
}

void sampler_start(struct sampler *sampler)
{
    sampler->thread = g_thread_new("calltime-sampler", run, sampler);
}

void sampler_free(struct sampler *sampler)
{
    __atomic_store_n(&sampler->stopping, true, __ATOMIC_RELEASE);
    if (sampler->thread)
        g_thread_join(sampler->thread);
    g_ptr_array_unref(sampler->segments);
    g_ptr_array_unref(sampler->threads);
    g_mutex_clear(&sampler->lock);
    g_free(sampler);
}

void sampler_lock(struct sampler *sampler)
{
    g_mutex_lock(&sampler->lock);
}

void sampler_unlock(struct sampler *sampler)
{
    g_mutex_unlock(&sampler->lock);
}

void sampler_add_segment(struct sampler *sampler, struct segment_reader *reader)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler->lock);
    g_ptr_array_add(sampler->segments, reader);
}

void sampler_forget_segment(struct sampler *sampler, struct segment_reader *reader)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler->lock);
    g_ptr_array_remove_fast(sampler->segments, reader);
}

struct samples *sampler_add(struct sampler *sampler, struct segment_reader *reader,
                            const struct thread *thread, uint64_t process)
{
    struct samples *samples = g_new(struct samples, 1);
    *samples = (struct samples){
        .nodes = g_hash_table_new_full(NULL, NULL, NULL, g_free),
        .stacks = g_hash_table_new_full(hash_stack, stacks_equal, g_free, NULL),
        .reader = reader,
        .thread = thread,
        .process = peek_at(reader, process, sizeof(struct process)),
    };
    samples->long_calls = long_calls_new(reader, thread, samples->process, sampler->clock);
    sampler_reset(samples);
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler->lock);
    g_ptr_array_add(sampler->threads, samples);
    return samples;
}

void sampler_remove(struct sampler *sampler, struct samples *samples)
{
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&sampler->lock);
    g_ptr_array_remove_fast(sampler->threads, samples);
}

void sampler_reset(struct samples *samples)
{
    g_hash_table_remove_all(samples->nodes);
    g_hash_table_remove_all(samples->stacks);
    samples->last_progress = 0;
    samples->last_polls = polls_of(samples, 0);
    samples->last_stack = NULL;
    long_calls_reset(samples->long_calls);
}

void sampler_free_samples(struct samples *samples)
{
    g_hash_table_unref(samples->nodes);
    g_hash_table_unref(samples->stacks);
    long_calls_free(samples->long_calls);
    g_free(samples->trail);
    g_free(samples);
}
