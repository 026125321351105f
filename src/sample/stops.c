/*
 * A worker wakes at random intervals, and in each round stops the threads that are on a processor.
 *
 * A thread that waits for a processor is left alone. It is mostly at a place where it woke another
 * thread, so sampling it would favour those places. The exception is the thread that the worker
 * itself has just displaced: a timer chose that place, provided that the worker woke on time.
 *
 * Each sample stands for one interval, corrected slowly so that a thread's samples add up to the
 * CPU time that the kernel charged it. That makes up for rounds that came late or were cut short.
 *
 * A thread on another processor stops at the interrupt that tells it to, microseconds later, or at
 * the end of any system call before that. Where calls are that frequent, this *skid* gathers the
 * samples at them. So once stops have landed in calls, the worker takes the thread's next samples
 * by going to sleep on its processor, and displacing it on waking.
 *
 * A stop can be long in coming, as when the thread has just entered vfork or a read from a disk,
 * and only the thread of calltime that asked for it can end it. So a worker that is stuck is
 * replaced, and ends when its stop does.
 */
#include "sample/stops.h"

#include <glib.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "process/peek.h"
#include "process/scheduling.h"
#include "process/stop.h"
#include "sample/punctual.h"

enum {
    NS_PER_SECOND = 1000000000,
    /* A thread on another processor stops within this time, and sleeping would prolong the stop. */
    SPIN_NS = 50000,
    STUCK_NS = 10000000,
    HOLD_PATIENCE_US = G_USEC_PER_SEC,
    /* A worker that wakes later than this had to wait for the scheduler to give it a processor. */
    PUNCTUAL_NS = 50000,
    SAME_SWITCH_NS = 2000,
    /* The difference from the kernel's CPU time is made up over about this many samples. */
    SMOOTHING = 16,
    /* A thread that is in a system call and has not run for this many rounds is polled as rarely.
     */
    IDLE_ROUNDS = 32,
    /* The worker sleeps at least this many times as long as it has worked. */
    REST_RATIO = 2,
    /* Visits to a thread's processor begin when two of a few stops from afar have landed in calls.
     * They last four times as many rounds each time that this happens again. */
    MIN_VISITS = 8,
    MAX_VISITS = 512,
    FEW_STOPS = 16,
    /* Long enough for the thread to have left the place where the worker's arrival found it. */
    VISIT_NS = 40000,
    VISIT_IDLE_ROUNDS = 2,
    /* Where the program keeps every processor busy, moving away gains nothing. */
    DISPLACEMENTS_PER_MOVE = 4,
    MAX_BUFFERED_BYTES = 64 << 20
};

struct target {
    struct scheduling scheduling;
    void *thread;
    uint64_t credited_ns; /* the thread's CPU time that samples have accounted for */
    unsigned idle_rounds;
    unsigned visits, visits_left, stops_from_afar; /* against skid */
    bool removed;
};

struct buffered {
    struct sample sample;
    struct frame_registers registers;
    uint8_t stack[];
};

/* Reference-counted, because a worker that is stuck may outlive the source. */
struct stops {
    struct sample_source source;
    struct stops_callbacks callbacks;
    size_t stack_bytes;
    bool may_move;
    _Atomic unsigned rate;

    GMutex lock; /* A worker gives it up to sleep, and for the length of a stop. */
    GCond stop_ended;
    GHashTable *targets;  /* tid -> struct target, which is reference-counted */
    GHashTable *holds;    /* tid -> count */
    GHashTable *stopping; /* the tids that have a worker as their tracer */
    GPtrArray *buffer;
    size_t buffered_bytes;
    unsigned calling;       /* how many workers are in before_round or after_round */
    unsigned generation;    /* that of the worker in charge */
    uint64_t stop_began_ns; /* of its stop, or 0 */
};

struct worker {
    struct stops *stops;
    unsigned generation;
    struct scheduling scheduling; /* its own */
    uint64_t interval_ns, switch_time;
    bool late, must_leave;
    unsigned displacements; /* that were no visits */
    uint64_t waited_ns;     /* in this round, asleep on a visit or until a stop came */
    struct buffered *scratch;
};

static void clear_target(void *target)
{
    scheduling_close(&((struct target *)target)->scheduling);
}

static void release_target(void *target)
{
    g_atomic_rc_box_release_full(target, clear_target);
}

static void clear_stops(void *self)
{
    struct stops *stops = self;
    g_hash_table_unref(stops->targets);
    g_hash_table_unref(stops->holds);
    g_hash_table_unref(stops->stopping);
    g_ptr_array_unref(stops->buffer);
    g_cond_clear(&stops->stop_ended);
    g_mutex_clear(&stops->lock);
}

static bool is_in_charge(const struct worker *worker)
{
    return worker->generation == worker->stops->generation;
}

static uint64_t take_weight(const struct worker *worker, struct target *target)
{
    int64_t interval = (int64_t)worker->interval_ns;
    int64_t owed = (int64_t)(target->scheduling.cpu_ns - target->credited_ns);
    uint64_t weight = (uint64_t)MAX(interval + owed / SMOOTHING, interval / SMOOTHING);
    target->credited_ns += weight;
    return weight;
}

static void keep_sample(struct worker *worker, struct target *target)
{
    struct stops *stops = worker->stops;
    struct sample *sample = &worker->scratch->sample;
    size_t bytes = sizeof(struct buffered) + sample->stack_bytes;
    if (stops->buffered_bytes > MAX_BUFFERED_BYTES)
        return;
    sample->cpu_ns = take_weight(worker, target);
    g_ptr_array_add(stops->buffer, g_memdup2(worker->scratch, bytes));
    stops->buffered_bytes += bytes;
}

static void annotate(const struct worker *worker, const struct target *target)
{
    if (worker->stops->callbacks.annotate && !target->removed)
        worker->stops->callbacks.annotate(target->thread, &worker->scratch->sample);
}

static bool await_stop(struct worker *worker, struct stop *stop, bool displaced)
{
    enum stop_state state = STOP_PENDING;
    uint64_t now = punctual_now();
    for (uint64_t until = now + SPIN_NS; !displaced && state == STOP_PENDING && now < until;
         now = punctual_now())
        state = stop_wait(stop, STOP_ONLY_TRACEE | STOP_POLL);
    if (state == STOP_PENDING) {
        state = stop_wait(stop, STOP_ONLY_TRACEE);
        worker->waited_ns += punctual_now() - now;
    }
    return state == STOP_HELD;
}

static bool was_displaced(const struct worker *worker, struct scheduling *thread)
{
    if (thread->state != THREAD_READY || !thread->has_run)
        return false;
    if (!worker->switch_time)
        return scheduling_processor(thread) == sched_getcpu();
    return llabs((int64_t)(scheduling_switch_time(thread) - worker->switch_time)) < SAME_SWITCH_NS;
}

static void sleep_until(struct worker *worker, uint64_t due_ns)
{
    punctual_sleep_until(due_ns);
    worker->late = punctual_now() - due_ns > PUNCTUAL_NS;
    worker->switch_time = scheduling_switch_time(&worker->scheduling);
}

/* Returns whether the worker is now tied to the thread's processor, and has just woken there.
 * If it is there already, the round's own timer has done the same. */
static bool wake_on_processor_of(struct worker *worker, const struct scheduling *thread)
{
    uint64_t began_ns = punctual_now();
    int processor = scheduling_processor(thread);
    if (processor == sched_getcpu() || !punctual_stay_on(processor))
        return false;
    sleep_until(worker, punctual_now() + (uint64_t)(VISIT_NS * g_random_double_range(1, 2)));
    worker->waited_ns += punctual_now() - began_ns;
    return true;
}

/* A move can take long, so it comes only after the thread's release. That may have sent the thread
 * to an idle processor already. If more visits are due, the worker stays for them. */
static void leave_processor(struct worker *worker, const struct target *target)
{
    worker->must_leave = false;
    if (!target->visits_left && scheduling_processor(&target->scheduling) == sched_getcpu())
        punctual_move_away();
    else
        punctual_roam();
}

/* Returns false if the stop calls for visits, and so has probably skidded. */
static bool trust_stop_from_afar(struct target *target, bool in_syscall)
{
    target->stops_from_afar++;
    if (!in_syscall)
        return true;
    target->visits =
        target->stops_from_afar > FEW_STOPS ? 0 : CLAMP(4 * target->visits, MIN_VISITS, MAX_VISITS);
    target->visits_left = target->visits;
    target->stops_from_afar = 0;
    return !target->visits;
}

static void read_stopped_thread(struct worker *worker, const struct target *target,
                                const struct stop *stop)
{
    struct stops *stops = worker->stops;
    struct buffered *to = worker->scratch;
    struct sample *sample = &to->sample;
    sample->address = cpu_pc(&stop->registers);
    sample->in_kernel = stop->in_syscall || stop->executed;
    if (stops->stack_bytes) {
        frame_registers_from_ptrace(&to->registers, &stop->registers);
        sample->registers = &to->registers;
        sample->stack_bytes = stops->stack_bytes;
    }
    g_mutex_lock(&stops->lock);
    if (!stop->executed)
        annotate(worker, target);
    g_mutex_unlock(&stops->lock);
    if (sample->stack_bytes)
        sample->stack_bytes =
            peek_some(stop->tid, cpu_sp(&stop->registers), to->stack, sample->stack_bytes);
}

/* The lock is held before and after. Returns whether there is a sample. */
static bool stop_and_read(struct worker *worker, struct target *target, bool displaced)
{
    struct stops *stops = worker->stops;
    pid_t tid = target->scheduling.tid;
    struct stop stop;
    g_hash_table_add(stops->stopping, GINT_TO_POINTER(tid));
    stops->stop_began_ns = punctual_now();
    g_mutex_unlock(&stops->lock);

    bool held = stop_request(&stop, tid) && await_stop(worker, &stop, displaced);
    bool chosen_by_scheduler = displaced && (worker->late || !worker->switch_time);
    bool taken = held && (!stop.executed || stops->callbacks.after_round) &&
                 !(chosen_by_scheduler && stop.in_syscall);
    if (taken)
        read_stopped_thread(worker, target, &stop);
    if (held)
        stop_release(&stop);

    g_mutex_lock(&stops->lock);
    g_hash_table_remove(stops->stopping, GINT_TO_POINTER(tid));
    g_cond_broadcast(&stops->stop_ended);
    if (is_in_charge(worker))
        stops->stop_began_ns = 0;
    return taken &&
           (displaced || !stops->may_move || trust_stop_from_afar(target, stop.in_syscall));
}

static bool is_worth_sampling(const struct stops *stops, const struct target *target)
{
    return !stops->callbacks.worth_sampling || stops->callbacks.worth_sampling(target->thread);
}

static bool is_held(const struct stops *stops, pid_t tid)
{
    return g_hash_table_contains(stops->holds, NULL) ||
           g_hash_table_contains(stops->holds, GINT_TO_POINTER(tid));
}

static void consider(struct worker *worker, struct target *target)
{
    struct stops *stops = worker->stops;
    struct scheduling *scheduling = &target->scheduling;
    if (target->removed || scheduling->state == THREAD_GONE ||
        g_hash_table_contains(stops->stopping, GINT_TO_POINTER(scheduling->tid)) ||
        (++target->idle_rounds > IDLE_ROUNDS && target->idle_rounds % IDLE_ROUNDS &&
         !is_worth_sampling(stops, target)))
        return;
    /* Whether to visit must not depend on the thread's state now, or the starts of its bursts of
     * work would never be sampled. */
    if (target->visits_left && target->idle_rounds <= VISIT_IDLE_ROUNDS) {
        target->visits_left--;
        g_mutex_unlock(&stops->lock);
        worker->must_leave = wake_on_processor_of(worker, scheduling);
        g_mutex_lock(&stops->lock);
    }
    enum scheduling_state state = scheduling_poll(scheduling);
    if (scheduling->has_run)
        target->idle_rounds = 0;
    if (is_held(stops, scheduling->tid) || target->removed) {
        target->credited_ns = scheduling->cpu_ns;
        return;
    }
    bool displaced = was_displaced(worker, scheduling);
    if (state != THREAD_ON_CPU && !displaced)
        return;

    /* While the thread is displaced, all of the worker's work is at its cost. */
    if (displaced && !worker->must_leave && worker->displacements++ % DISPLACEMENTS_PER_MOVE == 0)
        worker->must_leave = stops->may_move;

    worker->scratch->sample = (struct sample){.pid = scheduling->pid,
                                              .tid = scheduling->tid,
                                              .time_ns = punctual_now(),
                                              .in_kernel = true};
    if (!is_worth_sampling(stops, target))
        annotate(worker, target);
    else if (!stop_and_read(worker, target, displaced))
        return;
    keep_sample(worker, target);
}

/* A round starts at a random thread, because the first is the likeliest to be found where it was.
 */
static void run_round(struct worker *worker)
{
    GHashTable *all = worker->stops->targets;
    g_autoptr(GPtrArray) targets = g_ptr_array_new_full(g_hash_table_size(all), release_target);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, all);
    for (void *target; g_hash_table_iter_next(&iterator, NULL, &target);)
        g_ptr_array_add(targets, g_atomic_rc_box_acquire(target));
    guint first = g_random_int() >> 1;
    for (guint i = 0; i < targets->len && is_in_charge(worker); i++) {
        struct target *target = targets->pdata[(first + i) % targets->len];
        consider(worker, target);
        if (worker->must_leave) {
            g_mutex_unlock(&worker->stops->lock);
            leave_processor(worker, target);
            g_mutex_lock(&worker->stops->lock);
        }
    }
}

/* The lock is held before and after. */
static void call_back(const struct worker *worker, void (*callback)(void *self))
{
    struct stops *stops = worker->stops;
    if (!callback || !is_in_charge(worker))
        return;
    stops->calling++;
    g_mutex_unlock(&stops->lock);
    callback(stops->callbacks.self);
    g_mutex_lock(&stops->lock);
    stops->calling--;
    g_cond_broadcast(&stops->stop_ended);
}

static void *work(void *self)
{
    g_autofree struct worker *worker = self;
    struct stops *stops = worker->stops;
    uint64_t worked_ns = 0, waited_ns = 0; /* in a round, on average */
    worker->scratch = g_malloc(sizeof(struct buffered) + stops->stack_bytes);
    punctual_begin();
    scheduling_open(&worker->scheduling, getpid(), gettid());

    g_mutex_lock(&stops->lock);
    while (is_in_charge(worker)) {
        g_mutex_unlock(&stops->lock);
        /* The randomness keeps the rounds out of step with any period in the program. */
        worker->interval_ns =
            MAX(NS_PER_SECOND / stops->rate, (1 + REST_RATIO) * worked_ns + waited_ns);
        uint64_t due_ns =
            punctual_now() + (uint64_t)((double)(worker->interval_ns - worked_ns - waited_ns) *
                                        g_random_double_range(0.5, 1.5));
        sleep_until(worker, due_ns);
        uint64_t began_ns = punctual_now();
        worker->waited_ns = 0;
        g_mutex_lock(&stops->lock);
        call_back(worker, stops->callbacks.before_round);
        run_round(worker);
        call_back(worker, stops->callbacks.after_round);
        /* The mean is slow to rise, since a round may have been preempted. */
        uint64_t round_ns = punctual_now() - began_ns - worker->waited_ns;
        worked_ns = (7 * worked_ns + MIN(round_ns, worker->interval_ns)) / 8;
        waited_ns = (7 * waited_ns + MIN(worker->waited_ns, worker->interval_ns / 2)) / 8;
    }
    g_mutex_unlock(&stops->lock);
    scheduling_close(&worker->scheduling);
    g_free(worker->scratch);
    g_atomic_rc_box_release_full(stops, clear_stops);
    return NULL;
}

static void start_worker(struct stops *stops)
{
    struct worker *worker = g_new(struct worker, 1);
    *worker =
        (struct worker){.stops = g_atomic_rc_box_acquire(stops), .generation = ++stops->generation};
    stops->stop_began_ns = 0;
    g_thread_unref(g_thread_new("stops", work, worker));
}

static void stops_drain(struct sample_source *source, sample_sink *sink, void *self)
{
    struct stops *stops = (struct stops *)source;
    g_mutex_lock(&stops->lock);
    g_autoptr(GPtrArray) taken = stops->buffer;
    stops->buffer = g_ptr_array_new_with_free_func(g_free);
    stops->buffered_bytes = 0;
    if (stops->stop_began_ns && punctual_now() - stops->stop_began_ns > STUCK_NS)
        start_worker(stops);
    g_mutex_unlock(&stops->lock);

    for (guint i = 0; i < taken->len; i++) {
        struct buffered *buffered = taken->pdata[i];
        if (buffered->sample.registers) {
            buffered->sample.registers = &buffered->registers;
            buffered->sample.stack = buffered->stack;
        }
        sink(self, &buffered->sample);
    }
}

static void stops_set_rate(struct sample_source *source, unsigned rate)
{
    ((struct stops *)source)->rate = rate;
}

static void mark_removed(G_GNUC_UNUSED void *tid, void *target, G_GNUC_UNUSED void *self)
{
    ((struct target *)target)->removed = true;
}

static void stops_close(struct sample_source *source)
{
    struct stops *stops = (struct stops *)source;
    stops_hold(source, 0);
    g_mutex_lock(&stops->lock);
    stops->generation++;
    g_hash_table_foreach(stops->targets, mark_removed, NULL);
    while (stops->calling)
        g_cond_wait(&stops->stop_ended, &stops->lock);
    g_mutex_unlock(&stops->lock);
    g_atomic_rc_box_release_full(stops, clear_stops);
}

struct sample_source *stops_open(const struct sample_options *options,
                                 const struct stops_callbacks *callbacks)
{
    struct stops *stops = g_atomic_rc_box_new0(struct stops);
    stops->source =
        (struct sample_source){stops_drain, stops_set_rate, stops_close, SAMPLES_SYSTEM_CALLS};
    stops->callbacks = *callbacks;
    stops->stack_bytes = options->stack_bytes;
    stops->may_move = options->may_move;
    stops->rate = options->rate;
    g_mutex_init(&stops->lock);
    g_cond_init(&stops->stop_ended);
    stops->targets = g_hash_table_new_full(NULL, NULL, NULL, release_target);
    stops->holds = g_hash_table_new(NULL, NULL);
    stops->stopping = g_hash_table_new(NULL, NULL);
    stops->buffer = g_ptr_array_new_with_free_func(g_free);
    start_worker(stops);
    return &stops->source;
}

static void forget(struct stops *stops, pid_t tid)
{
    struct target *target = g_hash_table_lookup(stops->targets, GINT_TO_POINTER(tid));
    if (target)
        target->removed = true;
    g_hash_table_remove(stops->targets, GINT_TO_POINTER(tid));
}

void stops_add_thread(struct sample_source *source, pid_t pid, pid_t tid, void *thread)
{
    struct stops *stops = (struct stops *)source;
    struct target target = {.thread = thread};
    if (!scheduling_open(&target.scheduling, pid, tid))
        return;
    target.credited_ns = target.scheduling.cpu_ns;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stops->lock);
    forget(stops, tid);
    g_hash_table_insert(stops->targets, GINT_TO_POINTER(tid),
                        g_atomic_rc_box_dup(sizeof target, &target));
}

void stops_remove_thread(struct sample_source *source, pid_t tid)
{
    struct stops *stops = (struct stops *)source;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stops->lock);
    forget(stops, tid);
}

static void count_holds(struct stops *stops, pid_t tid, int change)
{
    int count = GPOINTER_TO_INT(g_hash_table_lookup(stops->holds, GINT_TO_POINTER(tid))) + change;
    if (count > 0)
        g_hash_table_insert(stops->holds, GINT_TO_POINTER(tid), GINT_TO_POINTER(count));
    else
        g_hash_table_remove(stops->holds, GINT_TO_POINTER(tid));
}

void stops_hold(struct sample_source *source, pid_t tid)
{
    struct stops *stops = (struct stops *)source;
    int64_t deadline = g_get_monotonic_time() + HOLD_PATIENCE_US;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stops->lock);
    count_holds(stops, tid, 1);
    while ((tid ? g_hash_table_contains(stops->stopping, GINT_TO_POINTER(tid))
                : g_hash_table_size(stops->stopping) > 0) &&
           g_cond_wait_until(&stops->stop_ended, &stops->lock, deadline))
        ;
}

void stops_release(struct sample_source *source, pid_t tid)
{
    struct stops *stops = (struct stops *)source;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&stops->lock);
    count_holds(stops, tid, -1);
}
