#include "agent/calls/clock.h"

#include <sys/resource.h>
#include <time.h>

#include "agent/calls/announce.h"
#include "agent/calls/looks.h"

/* Code that makes no system call leaves the processor only when preempted, which is for longer. */
enum {
    PREEMPTED_SPAN_NS = 50000,
    /* Asking the kernel for its counts costs about a thousandth of this. */
    USAGE_SPAN_NS = 250000
};

/* Reading the CPU clock takes a fifth as long as a write to a socket does. So once this many brief
 * transfers in a row have not blocked, only every so many is checked. */
enum {
    BRIEF_SPAN_NS = 20000,
    CALM_CALLS = 64,
    CALM_PERIOD = 16
};

static bool is_frozen;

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
    if (is_frozen)
        return __atomic_load_n(&agent.segment->recorder_now_ns, __ATOMIC_RELAXED);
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

void clock_freeze(void)
{
    is_frozen = true;
    agent.settings.clock.multiplier = 0;
}

/* Gives the owner the page faults since the last reading, and notes the thread's system time. */
static void read_usage(struct thread *thread)
{
    struct rusage usage = {0};
    if (agent.confined || system_call(SYS_getrusage, RUSAGE_THREAD, &usage) < 0)
        return;
    uint64_t faults = (uint64_t)(usage.ru_minflt + usage.ru_majflt);
    thread->owner->faults += faults - min(faults, thread->faults);
    thread->faults = faults;
    thread->voluntary_switches = (uint64_t)usage.ru_nvcsw;
    thread->sys_ns =
        (uint64_t)usage.ru_stime.tv_sec * 1000000000 + (uint64_t)usage.ru_stime.tv_usec * 1000;
}

static bool may_block(const struct thread *thread)
{
    return thread->owner->function & FUNCTION_MAY_BLOCK;
}

/* The part of a span for which a garbage collector on another thread had stopped this one. */
static uint64_t world_stop_in(struct thread *thread, uint64_t off_cpu)
{
    uint64_t total = thread->process->world_stopped_ns;
    uint64_t stopped = total - thread->world_stopped_ns;
    thread->world_stopped_ns = total;
    return may_block(thread) ? 0 : min(stopped, off_cpu);
}

/* Whether a thread can block only by a page fault, or in a function known to hold a system call. */
static bool sees_all_code(void)
{
    return !agent.settings.managed && !agent.settings.only[0] && !agent.settings.skip[0];
}

/* For a brief span in a transfer, the count of those in its system call that have not blocked. */
static uint8_t *calm_calls_of(struct thread *thread, uint64_t span)
{
    struct thread_waits *waits = &thread->waits;
    return waits->open.kind == WAIT_TRANSFER && span >= CLOCK_LONG_SPAN_NS && span < BRIEF_SPAN_NS
               ? &waits->calm_calls[waits->open.syscall % sizeof waits->calm_calls]
               : NULL;
}

/* Counts the call, and returns whether it goes unchecked. */
static bool is_calm(uint8_t *count)
{
    if (!count)
        return false;
    *count = *count < CALM_CALLS + CALM_PERIOD - 1 ? *count + 1 : CALM_CALLS;
    return *count > CALM_CALLS;
}

/* A span is listed before the next begins, so a look from outside always finds one of the two. */
static void list_long_span(struct thread *thread, uint64_t end_ns, uint64_t off_cpu)
{
    thread->long_spans[thread->long_span_count % LONG_SPANS] =
        (struct long_span){thread->span_start_ns, end_ns, off_cpu, thread->off_cpu_ns + off_cpu};
    publish(thread->long_span_count, thread->long_span_count + 1);
}

static void end_span(struct thread *thread, uint64_t now, bool read_cpu)
{
    uint64_t span = now > thread->span_start_ns ? now - thread->span_start_ns : 0;
    uint64_t stolen = min(thread->stolen_ns, span);
    uint64_t off_cpu = 0, waited = 0, start = thread->span_start_ns;

    thread->stolen_ns -= stolen;
    span -= stolen;
    bool in_syscall = may_block(thread) || thread->waits.open.kind;
    uint8_t *calm_calls = calm_calls_of(thread, span);
    if (read_cpu ||
        (span >= (in_syscall ? CLOCK_LONG_SPAN_NS : PREEMPTED_SPAN_NS) && !is_calm(calm_calls))) {
        if (agent.confined) {
            off_cpu = in_syscall && span >= PREEMPTED_SPAN_NS ? span : 0;
        } else {
            uint64_t since = clock_begin_own_work(thread);
            off_cpu = min(read_cpu_clock(thread), span);
            if (calm_calls && off_cpu >= CLOCK_LONG_SPAN_NS)
                *calm_calls = 0;
            uint64_t switches = thread->voluntary_switches, faults = thread->faults;
            bool may_be_preempted = off_cpu >= USAGE_SPAN_NS && !may_block(thread);
            if (span - off_cpu >= USAGE_SPAN_NS || may_be_preempted)
                read_usage(thread);
            /* A shorter stay is not worth asking about. It is most often the recorder's turn. */
            if (may_be_preempted ? thread->voluntary_switches == switches ||
                                       (sees_all_code() && thread->faults == faults)
                                 : !in_syscall && sees_all_code())
                thread->owner->preempted_ns += off_cpu;
            /* Reading it makes the scheduler notice that the span has used up the thread's turn. */
            waited = recent_wait(thread, clock_now() - now);
            span += waited;
            off_cpu += waited;
            thread->owner->preempted_ns += waited;
            now += waited;
            clock_end_own_work(thread, since ? now : 0);
        }
        uint64_t stopped = world_stop_in(thread, off_cpu);
        span -= stopped;
        off_cpu -= stopped;
    }
    /* That last wait came after every untimed call of the span, so it must not lengthen one. */
    if (span >= LONG_SPAN_NS + waited)
        list_long_span(thread, now - waited, off_cpu - min(waited, off_cpu));
    publish(thread->span_start_ns, now);
    thread->owner->wall_ns += span;
    thread->owner->off_cpu_ns += off_cpu;
    thread->elapsed_ns += span;
    if (agent.settings.min_call_ns && off_cpu >= CLOCK_LONG_SPAN_NS)
        announce_open_calls(thread);
    thread->off_cpu_ns += off_cpu;
    if (off_cpu && agent.note_off_cpu)
        agent.note_off_cpu(thread, off_cpu);
    if (looks_are_missing(thread, start)) {
        uint64_t since = clock_begin_own_work(thread);
        looks_log(thread, start, off_cpu);
        clock_end_own_work(thread, since);
    }
}

void clock_end_long_span(struct thread *thread, uint64_t now)
{
    end_span(thread, now, false);
}

uint64_t clock_begin_own_work(struct thread *thread)
{
    return thread->in_own_work++ ? 0 : clock_now();
}

void clock_end_own_work(struct thread *thread, uint64_t since)
{
    if (since) {
        uint64_t spent = clock_now() - since;
        /* Time off the processor is then not taken for the program's. */
        if (recent_wait(thread, spent) && agent.note_off_cpu)
            agent.note_off_cpu(thread, 0);
        thread->stolen_ns += spent;
        thread->own_work_ns += spent;
    }
    thread->in_own_work--;
}

static void start_span(struct thread *thread, uint64_t now)
{
    uint64_t skipped = now - thread->span_start_ns;
    thread->own_work_ns += skipped - min(skipped, thread->stolen_ns);
    thread->span_start_ns = now;
    thread->stolen_ns = 0;
}

void clock_skip_span(struct thread *thread)
{
    uint64_t now = clock_now();
    if (now - thread->span_start_ns >= PREEMPTED_SPAN_NS)
        clock_restart(thread);
    else
        start_span(thread, now);
}

void clock_pause(struct thread *thread)
{
    clock_end_span(thread);
    end_span(thread, clock_now(), true);
    read_usage(thread);
}

void clock_restart(struct thread *thread)
{
    uint64_t faults = thread->owner->faults, sys_ns = thread->sys_ns;
    read_usage(thread);
    thread->owner->faults = faults;
    thread->own_sys_ns += thread->sys_ns - sys_ns;
    if (!agent.confined && read_cpu_clock(thread) && agent.note_off_cpu)
        agent.note_off_cpu(thread, 0);
    start_span(thread, clock_now());
}

void clock_start(struct thread *thread)
{
    thread->began_ns = thread->span_start_ns = clock_now();
    thread->world_stopped_ns = thread->process->world_stopped_ns;
    clock_restart(thread);
}
