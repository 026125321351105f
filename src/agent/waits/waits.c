#include "agent/waits/waits.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>

#include "agent/calls/clock.h"
#include "agent/calls/frames.h"
#include "agent/waits/causes.h"
#include "agent/waits/files.h"
#include "agent/waits/holders.h"
#include "agent/waits/labels.h"
#include "agent/waits/records.h"

enum {
    /* Less than this is an interrupt, or the error of the two clocks. */
    SHORTEST_WAIT_NS = 1000,
    /* From here on it is worth a system call to learn whether the thread was only preempted. */
    EXPLAINED_WAIT_NS = 20000,
    /* A span of this length may hide time off the processor, which is not the next call's. */
    UNSETTLED_SPAN_NS = 50000,
    /* Sampling may stop a thread, but never for so long. */
    LONG_STOP_NS = 20000000
};

/* What has happened to a thread since this was last asked. */
struct switches {
    bool blocked, preempted;
    uint64_t major_faults;
};

static struct switches read_switches(struct thread *thread)
{
    struct thread_waits *waits = &thread->waits;
    struct rusage usage = {0};
    if (system_call(SYS_getrusage, RUSAGE_THREAD, &usage) < 0)
        return (struct switches){.blocked = true};
    bool preempted = (uint64_t)usage.ru_nivcsw > waits->involuntary_switches;
    /* Where both have happened, earlier waits that were too short to ask about explain some. */
    uint64_t explained = waits->voluntary_switches + (preempted ? waits->short_waits : 0);
    struct switches switches = {(uint64_t)usage.ru_nvcsw > explained, preempted,
                                (uint64_t)usage.ru_majflt - waits->major_faults};
    waits->short_waits = 0;
    waits->voluntary_switches = (uint64_t)usage.ru_nvcsw;
    waits->involuntary_switches = (uint64_t)usage.ru_nivcsw;
    waits->major_faults = (uint64_t)usage.ru_majflt;
    return switches;
}

static bool is_recording(const struct thread *thread)
{
    return agent.note_off_cpu && !thread->muted && !agent_finished();
}

/* Where in its span a thread was preempted is not known, so that gets no record. It is what the
 * views find left over in each context. */
static void explain_outside_syscall(struct thread *thread, uint64_t ns)
{
    struct switches switches = read_switches(thread);
    struct finished_wait wait = {
        .key = {.cause.kind = WAIT_PREEMPTED, .node = agent_offset(thread->owner)},
        .ns = ns,
        .end_ns = clock_now(),
        .count = switches.major_faults ?: 1};
    bool holds_syscall =
        (thread->owner->function & (FUNCTION_MAY_BLOCK | FUNCTION_DEFINED)) == FUNCTION_MAY_BLOCK;
    if (switches.blocked && switches.major_faults)
        wait.key.cause.kind = WAIT_FAULT;
    else if (switches.blocked && (holds_syscall || ns >= LONG_STOP_NS) && !switches.preempted)
        wait.key.cause.kind = WAIT_UNKNOWN;

    if (wait.key.cause.kind == WAIT_PREEMPTED)
        records_remember(thread, wait.key.cause, ns, wait.end_ns);
    else
        records_add(thread, &wait);
}

static void note_off_cpu(struct thread *thread, uint64_t ns)
{
    /* Had the agent's own work blocked, the next preemption would pass for a wait. */
    if (!ns) {
        if (!thread->waits.open.kind || !thread->waits.open.off_cpu_ns)
            read_switches(thread);
    } else if (thread_is_in_open_wait(thread, thread->top)) {
        thread->waits.open.off_cpu_ns += ns;
    } else if (ns >= EXPLAINED_WAIT_NS && !agent_finished()) {
        uint64_t since = clock_begin_own_work(thread);
        explain_outside_syscall(thread, ns);
        clock_end_own_work(thread, since);
    }
}

void waits_start(void)
{
    if (!agent.observer && !agent.settings.untimed)
        agent.note_off_cpu = note_off_cpu;
}

/* Forks share the segment, and have private futexes at the same addresses. */
static uint64_t lock_of(const struct thread *thread, const uint64_t *arguments)
{
    return arguments[0] ^
           (arguments[1] & FUTEX_PRIVATE_FLAG ? (uint64_t)thread->process->pid << 42 : 0);
}

/* One of Ruby's threads at a time does all its waiting in a poll of an eventfd, and is woken by a
 * write. No futex is at so low an address. */
static uint64_t lock_of_eventfd(const struct thread *thread, int descriptor)
{
    return lock_of(thread, (uint64_t[]){(uint32_t)descriptor, FUTEX_PRIVATE_FLAG});
}

static bool futex_wakes(uint64_t operation)
{
    uint32_t command = (uint32_t)operation & FUTEX_CMD_MASK;
    return command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET && command != FUTEX_LOCK_PI &&
           command != FUTEX_LOCK_PI2 && command != FUTEX_WAIT_REQUEUE_PI;
}

static bool is_meant_to_wait(const struct open_wait *open)
{
    return open->kind >= WAIT_POLL && open->kind <= WAIT_SEMAPHORE;
}

/* A call that blocks only now and then loses a few microseconds to interrupts far more often. */
static bool has_waited(const struct open_wait *open)
{
    return open->off_cpu_ns >= (is_meant_to_wait(open) ? SHORTEST_WAIT_NS : CLOCK_LONG_SPAN_NS);
}

/* Whether the open call gave up the processor, as against losing it. */
static bool has_blocked(struct thread *thread, int64_t result, uint64_t ns)
{
    const struct open_wait *open = &thread->waits.open;
    /* These results come only to a thread that was on a queue or a timer. */
    bool is_certain = open->kind == WAIT_SLEEP ||
                      (open->kind == WAIT_FUTEX && (result == 0 || result == -ETIMEDOUT));
    if (ns < EXPLAINED_WAIT_NS && is_meant_to_wait(open)) {
        thread->waits.short_waits += is_certain;
        return true;
    }
    if (is_meant_to_wait(open))
        thread->waits.short_waits = 0;
    return read_switches(thread).blocked || is_certain;
}

static COLD void finish(struct thread *thread, int64_t result, uint64_t end_ns)
{
    const struct open_wait *open = &thread->waits.open;
    uint64_t elapsed = end_ns - open->start_ns;
    struct finished_wait wait = {
        .key.node = open->node,
        .ns = open->off_cpu_ns < elapsed ? open->off_cpu_ns : elapsed,
        .end_ns = end_ns,
        .count = 1,
        .bytes = open->kind == WAIT_TRANSFER && result > 0 ? (uint64_t)result : 0,
    };
    uint64_t since = clock_begin_own_work(thread);
    if (has_blocked(thread, result, wait.ns)) {
        wait.key.cause = causes_of_syscall(thread, open, result, wait.ns);
        if (open->kind == WAIT_FUTEX)
            holders_find(lock_of(thread, open->arguments), open->start_ns, end_ns, &wait.key);
        else if (open->kind == WAIT_POLL && result > 0 && wait.key.cause.label &&
                 agent.settings.managed)
            holders_find(lock_of_eventfd(thread, causes_polled_descriptor(open)), open->start_ns,
                         end_ns, &wait.key);
    } else {
        wait.key.cause.kind = WAIT_PREEMPTED;
        wait.bytes = 0;
    }
    records_add(thread, &wait);
    clock_end_own_work(thread, since);
}

/* A signal handler has interrupted the open call. If it has not jumped out, the call may go on. */
static COLD void set_aside(struct thread *thread, uint64_t sp)
{
    struct thread_waits *waits = &thread->waits;
    clock_end_span(thread);
    if (has_waited(&waits->open))
        finish(thread, -EINTR, thread->span_start_ns);
    waits->interrupted = waits->open;
    waits->open.kind = WAIT_NONE;
    if (sp == waits->interrupted.sp || thread->top < waits->interrupted.frame)
        waits->interrupted.kind = WAIT_NONE;
}

/* Does what must come before the call. Returns false if the call is not one that waits. */
static bool prepare(struct thread *thread, struct open_wait *open, enum wait_kind kind)
{
    uint64_t *arguments = open->arguments;
    switch (kind) {
    case WAIT_TRANSFER:
        if (agent.settings.managed && open->syscall == SYS_write &&
            arguments[2] == sizeof(uint64_t))
            holders_note_release(thread, lock_of_eventfd(thread, (int)arguments[0]),
                                 open->start_ns);
        return true;
    case WAIT_CLOSE:
        arguments[1] = files_forget(thread, (uint32_t)arguments[0]);
        return true;
    case WAIT_REPLACE:
        files_forget(thread, (uint32_t)arguments[1]);
        return false;
    case WAIT_CLOSE_RANGE:
        files_forget_all(thread);
        return false;
    case WAIT_FILE_LOCK:
        return open->syscall != SYS_fcntl || (int)arguments[1] == F_SETLKW ||
               (int)arguments[1] == F_OFD_SETLKW;
    case WAIT_FUTEX:
        if (futex_wakes(arguments[1])) {
            holders_note_release(thread, lock_of(thread, arguments), open->start_ns);
            return false;
        }
        holders_note_waiter(lock_of(thread, arguments),
                            records_waiting_since(thread, open->start_ns));
        return true;
    default:
        return true;
    }
}

void waits_before_syscall(struct thread *thread, const struct registers *registers)
{
    struct open_wait *open = &thread->waits.open;
    uint32_t syscall = registers_syscall_number(registers);
    enum wait_kind kind = wait_kind_of(syscall);
    if (!is_recording(thread) || unlikely(thread->waits.is_held))
        return;
    if (unlikely(open->kind))
        set_aside(thread, registers_sp(registers));
    if (!kind)
        return;

    open->start_ns = clock_now();
    if (open->start_ns - thread->span_start_ns >= UNSETTLED_SPAN_NS) {
        clock_end_span(thread);
        open->start_ns = clock_now();
    }
    open->syscall = syscall;
    for (unsigned i = 0; i < sizeof open->arguments / sizeof *open->arguments; i++)
        open->arguments[i] = *registers_syscall_argument(registers, i);
    if (!prepare(thread, open, kind))
        return;
    open->off_cpu_ns = 0;
    open->frame = thread->top;
    open->row = thread->top->row;
    open->node = agent_offset(frame_node(thread->top));
    open->sp = registers_sp(registers);
    publish(open->kind, kind);
}

void waits_after_syscall(struct thread *thread, const struct registers *registers)
{
    struct thread_waits *waits = &thread->waits;
    int64_t result = registers_syscall_result(registers);
    if (unlikely(waits->is_held))
        return;
    if (waits->open.kind && is_recording(thread)) {
        if (clock_now() - waits->open.start_ns >= CLOCK_LONG_SPAN_NS) {
            clock_end_span(thread);
            /* A call that has returned elsewhere was left by a jump, and this is not its result. */
            if (has_waited(&waits->open))
                finish(thread, waits->open.sp == registers_sp(registers) ? result : -EINTR,
                       thread->span_start_ns);
        }
        if (waits->open.kind == WAIT_ACCEPT && result >= 0)
            files_note_accepted(thread, (int)result);
    }
    waits->open.kind = WAIT_NONE;
    if (unlikely(waits->interrupted.kind)) {
        waits->open = waits->interrupted;
        waits->open.start_ns = clock_now();
        waits->open.off_cpu_ns = 0;
        waits->interrupted.kind = WAIT_NONE;
    }
}

void waits_adopt_thread(struct thread *thread, const uint64_t *resume_frame)
{
    struct registers registers;
    thread->waits.is_held = false;
    if (!is_recording(thread) || thread->state != THREAD_RUNNING)
        return;
    read_switches(thread);
    if (resume_frame && registers_of_restarted_syscall(resume_frame, &registers))
        waits_before_syscall(thread, &registers);
}

void waits_hold(struct thread *thread)
{
    thread->waits.is_held = true;
}

void waits_await_lock(const char *name)
{
    struct thread *thread = agent_thread();
    if (!is_recording(thread) || thread->state != THREAD_RUNNING)
        return;
    thread->waits.lock_node = agent_offset(frame_node(thread->top));
    thread->waits.lock_label = name ? labels_get(LABEL_LOCK, name, strlen(name), UINT64_MAX) : 0;
}
