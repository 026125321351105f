#include "sample/sampler.h"

#include <string.h>
#include <sys/prctl.h>

#include "process/clock.h"

/* Short runs need every sample they can get; long ones have plenty. */
enum {
    FAST_PERIOD_NS = 80000,
    SLOW_PERIOD_NS = 500000,
    SLOWING_FACTOR = 20000
};
/* While no untimed call is made, samples matter less. */
enum {
    IDLE_PERIOD_NS = 1000000,
    IDLE_AFTER_PASSES = 100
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

/* The thread is running, so what is read may be stale: that is no sign of damage. */
static const void *peek(const struct segment_reader *reader, uint64_t address, size_t size)
{
    uint64_t offset = address - reader->address;
    return offset % 16 == 0 && offset < reader->settings->blocks_end - size
               ? (const char *)reader->segment + offset
               : NULL;
}

static bool is_pair(const struct segment_reader *reader, uint64_t address)
{
    const struct node *node = peek(reader, address, sizeof *node);
    return node && node->flags & NODE_PAIR;
}

static struct stack_sample *sample_stack(struct samples *samples, uint64_t node, uint64_t top)
{
    const struct segment_reader *reader = samples->reader;
    struct stack_sample *stack = g_alloca(sizeof *stack + MAX_STACK_DEPTH * sizeof *stack->nodes);
    uint64_t bottom = (uint64_t)samples->thread->lane.frames;

    /* The innermost frames change first, so all are copied before any node is looked at. */
    *stack = (struct stack_sample){.count = 1};
    stack->nodes[0] = node;
    for (const struct frame *frame; top > bottom && stack->count < MAX_STACK_DEPTH &&
                                    (frame = peek(reader, top, sizeof *frame));
         top -= sizeof *frame)
        stack->nodes[stack->count++] = (uint64_t)frame->caller;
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

struct node_samples *sampler_node(struct samples *samples, uint64_t node)
{
    struct node_samples *found = g_hash_table_lookup(samples->nodes, (void *)node);
    if (!found)
        g_hash_table_insert(samples->nodes, (void *)node, found = g_new0(struct node_samples, 1));
    return found;
}

/* Time that is in none of the thread's spans must not be in its samples. */
static bool is_left_out(const struct samples *samples)
{
    const struct thread *thread = samples->thread;
    const struct lane *inner = peek(samples->reader, (uint64_t)thread->lane.inner, sizeof *inner);
    return thread->muted || thread->request.state != REQUEST_IDLE ||
           (inner && inner->top != inner->frames);
}

/* Returns whether the thread has made untimed calls. */
static bool sample(struct samples *samples, uint64_t weight_ns, bool is_running)
{
    const volatile struct lane *lane = &samples->thread->lane;
    uint64_t current = lane_innermost(lane), top = (uint64_t)lane->top,
             untimed = lane->untimed_calls;
    uint64_t progress = untimed + lane->span_start_ns;
    bool in_hook = current & HOOK_DEPTH_MASK, in_own_work = lane->in_own_work;
    bool no_progress =
        !is_running && current == samples->last_current && progress == samples->last_progress;
    bool made_untimed_calls = untimed != samples->last_untimed_calls;

    if (samples->thread->state != THREAD_RUNNING || in_own_work ||
        (in_hook && is_left_out(samples)) || (samples->process && samples->process->world_stopped))
        return false;
    if (!no_progress) {
        uint64_t node = current & ~(uint64_t)HOOK_DEPTH_MASK;
        bool overflowed =
            samples->reader->segment->contexts >= samples->reader->settings->context_limit;
        /* The more stacks there are, the rarer and heavier their samples. */
        samples->stack_stride = 1 + g_hash_table_size(samples->stacks) / STACKS_PER_STRIDE;
        bool due = overflowed && !in_hook && ++samples->stack_turn % samples->stack_stride == 0;
        samples->last_stack = due ? sample_stack(samples, node, top) : NULL;
        samples->last_node = sampler_node(samples, node);
        samples->last_current = current;
        samples->last_progress = progress;
        samples->last_untimed_calls = untimed;
    }
    struct node_samples *node = samples->last_node;
    if (in_hook)
        *(no_progress ? &node->no_progress_hook_ns : &node->hook_ns) += weight_ns;
    else
        *(no_progress ? &node->no_progress_ns : &node->progress_ns) += weight_ns;
    node->count++;
    if (samples->last_stack)
        samples->last_stack->ns += weight_ns * (no_progress ? 1 : samples->stack_stride);
    return made_untimed_calls || samples->last_stack;
}

/* Waking up costs far more than a sample, so a thread that makes many calls gets several each time.
 */
static bool sample_threads(struct sampler *sampler, uint64_t weight_ns)
{
    struct samples *busy[MAX_BUSY_THREADS];
    size_t busy_count = 0;
    bool matters = false;
    for (guint i = 0; i < sampler->threads->len; i++) {
        struct samples *samples = sampler->threads->pdata[i];
        uint64_t calls =
            segment_load(samples->thread->lane.untimed_calls) - samples->last_untimed_calls;
        if (calls > weight_ns / BUSY_CALL_NS && busy_count < MAX_BUSY_THREADS)
            busy[busy_count++] = samples;
        else
            matters |= sample(samples, weight_ns, false);
    }
    uint64_t due = 0;
    for (int look = 0; busy_count && look < LOOKS; look++) {
        while (clock_now(sampler->clock) < due)
            ;
        due = clock_now(sampler->clock) + LOOK_GAP_NS;
        for (size_t i = 0; i < busy_count; i++)
            sample(busy[i], weight_ns / LOOKS, true);
    }
    return matters || busy_count;
}

static void *run(void *argument)
{
    struct sampler *sampler = argument;
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    uint64_t started = clock_now(sampler->clock), last = started, period = FAST_PERIOD_NS;
    unsigned quiet_passes = 0;

    prctl(PR_SET_TIMERSLACK, 1000L);
    while (!segment_load(sampler->stopping)) {
        /* Uneven periods do not beat with the program's loops. */
        long sleep_ns = (long)((double)period * g_rand_double_range(random, 0.5, 1.5));
        nanosleep(&(struct timespec){.tv_nsec = sleep_ns}, NULL);

        g_mutex_lock(&sampler->lock);
        uint64_t now = clock_now(sampler->clock);
        uint64_t weight = MIN(now - last, MAX_PERIODS_WEIGHED * period);
        quiet_passes = sample_threads(sampler, weight) ? 0 : quiet_passes + 1;
        for (guint i = 0; i < sampler->segments->len; i++)
            ((struct segment_reader *)sampler->segments->pdata[i])->segment->heartbeat++;
        g_mutex_unlock(&sampler->lock);

        last = now;
        period = quiet_passes > IDLE_AFTER_PASSES
                     ? IDLE_PERIOD_NS
                     : CLAMP((now - started) / SLOWING_FACTOR, FAST_PERIOD_NS, SLOW_PERIOD_NS);
        /* With many threads, sampling takes at most a tenth of a processor. */
        period = MIN(MAX(period, 10 * (clock_now(sampler->clock) - now)), 10 * IDLE_PERIOD_NS);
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
        .process = peek(reader, process, sizeof(struct process)),
    };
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
    samples->last_current = 0;
    samples->last_node = sampler_node(samples, 0);
    samples->last_stack = NULL;
}

void sampler_free_samples(struct samples *samples)
{
    g_hash_table_unref(samples->nodes);
    g_hash_table_unref(samples->stacks);
    g_free(samples);
}
