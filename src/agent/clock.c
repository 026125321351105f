#include "agent/clock.h"

#include <time.h>

#include "arch/guest.h"

/* Code that makes no system call leaves the processor only when preempted, which is for longer. */
enum {
    PREEMPTED_SPAN_NS = 50000
};

static uint64_t min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t ns_of(struct timespec time)
{
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

uint64_t clock_read(int clock)
{
    struct timespec time = {0};
    system_call(SYS_clock_gettime, clock, &time);
    return ns_of(time);
}

/* The vDSO is kernel code, so it too keeps off the vector registers and errno. */
uint64_t clock_read_monotonic(void)
{
    struct timespec time = {0};
    if (!agent.settings.vdso_clock)
        return clock_read(CLOCK_MONOTONIC);
    ((typeof(clock_gettime) *)agent.settings.vdso_clock)(CLOCK_MONOTONIC, &time);
    return ns_of(time);
}

/* Returns how long the thread was off the processor since the last reading. */
static uint64_t read_cpu_clock(struct thread *thread)
{
    uint64_t before = clock_now();
    uint64_t cpu = clock_read(CLOCK_THREAD_CPUTIME_ID);
    int64_t off = (int64_t)(before - thread->cpu_read_at_ns) - (int64_t)(cpu - thread->cpu_ns);
    thread->cpu_ns = cpu;
    thread->cpu_read_at_ns = before;
    return off > 0 ? (uint64_t)off : 0;
}

/* How much of the last `ns` the thread was off the processor. What came before stays to be read. */
static uint64_t recent_wait(struct thread *thread, uint64_t ns)
{
    if (ns < PREEMPTED_SPAN_NS || agent.confined)
        return 0;
    uint64_t off = read_cpu_clock(thread), recent = min(off, ns);
    thread->cpu_read_at_ns -= off - recent;
    return recent;
}

static bool may_block(const struct lane *lane)
{
    return lane->owner->function & FUNCTION_ALWAYS_TIMED;
}

/* The part of a span for which a collector on another thread had stopped this one. */
static uint64_t world_stop_in(struct lane *lane, uint64_t off_cpu)
{
    struct thread *thread = lane->thread;
    uint64_t total = thread->process->world_stopped_ns;
    uint64_t stopped = total - thread->world_stopped_ns;
    thread->world_stopped_ns = total;
    return may_block(lane) ? 0 : min(stopped, off_cpu);
}

static void end_span(struct lane *lane, uint64_t now, bool read_cpu)
{
    uint64_t span = now > lane->span_start_ns ? now - lane->span_start_ns : 0;
    uint64_t stolen = min(lane->stolen_ns, span);
    uint64_t off_cpu = 0;

    clock_steal(lane, -stolen);
    span -= stolen;
    lane->span_start_ns = now;
    if (read_cpu || span >= (may_block(lane) ? CLOCK_LONG_SPAN_NS : PREEMPTED_SPAN_NS)) {
        if (agent.confined) {
            off_cpu = may_block(lane) && span >= PREEMPTED_SPAN_NS ? span : 0;
        } else {
            uint64_t since = clock_begin_own_work(lane);
            off_cpu = min(read_cpu_clock(lane->thread), span);
            /* Reading it makes the scheduler notice that the span has used up the thread's turn. */
            uint64_t waited = recent_wait(lane->thread, clock_now() - now);
            span += waited;
            off_cpu += waited;
            lane->span_start_ns += waited;
            clock_end_own_work(lane, since ? lane->span_start_ns : 0);
        }
        uint64_t stopped = world_stop_in(lane, off_cpu);
        span -= stopped;
        off_cpu -= stopped;
    }
    lane->owner->wall_ns += span;
    lane->owner->off_cpu_ns += off_cpu;
    lane->elapsed_ns += span;
    lane->off_cpu_ns += off_cpu;
}

void clock_end_long_span(struct lane *lane, uint64_t now)
{
    end_span(lane, now, false);
}

uint64_t clock_begin_own_work(struct lane *lane)
{
    return lane->in_own_work++ ? 0 : clock_now();
}

void clock_end_own_work(struct lane *lane, uint64_t since)
{
    if (since) {
        uint64_t spent = clock_now() - since;
        recent_wait(lane->thread, spent); /* which is then not taken for the program's */
        clock_steal(lane, spent);
        lane->own_work_ns += spent;
    }
    lane->in_own_work--;
}

static void start_span(struct lane *lane, uint64_t now)
{
    uint64_t skipped = now - lane->span_start_ns;
    lane->own_work_ns += skipped - min(skipped, lane->stolen_ns);
    lane->span_start_ns = now;
    lane->stolen_ns = 0;
}

void clock_skip_span(struct lane *lane)
{
    uint64_t now = clock_now();
    if (now - lane->span_start_ns >= PREEMPTED_SPAN_NS)
        clock_restart(lane);
    else
        start_span(lane, now);
}

void clock_pause(struct lane *lane)
{
    clock_end_span(lane);
    end_span(lane, clock_now(), true);
}

void clock_restart(struct lane *lane)
{
    if (!agent.confined)
        read_cpu_clock(lane->thread);
    start_span(lane, clock_now());
}

void clock_start(struct thread *thread)
{
    thread->lane.span_start_ns = clock_now();
    thread->world_stopped_ns = thread->process->world_stopped_ns;
    clock_restart(&thread->lane);
}
