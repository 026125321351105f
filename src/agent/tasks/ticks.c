/*
 * Each thread has a timer on its own CPU clock. Since Linux 5.10 such a timer expires as the thread
 * returns to user mode, so its signal never finds the thread in a system call and causes no EINTR.
 * Only io_uring_enter does that work before it waits, and the timer is paused for it.
 * The kernel charges each tick to user or to system time; the handler reads which it was.
 *
 * A signal needs a few kilobytes of stack, which a fiber or a small thread may not have. So ticks
 * arrive on a signal stack: the program's if that is roomy, and otherwise one of the agent's, which
 * is hidden from sigaltstack. Recordings take no ticks at all.
 */
#include "agent/tasks/ticks.h"

#include <sys/mman.h>
#include <time.h>

#include "agent/calls/calls.h"
#include "agent/tasks/interrupted.h"
#include "agent/tasks/seccomp.h"
#include "segment/adapter.h"

enum {
    /* The calling thread's clocks, as the kernel's MAKE_THREAD_CPUCLOCK numbers them. */
    CLOCK_USER_AND_SYS_TICKS = -4,
    CLOCK_USER_TICKS = -3,
    INTERVAL_US = 1000, /* no longer than any kernel's tick, so every tick is seen */
    LONGEST_TICK_US = 10000,
    ROOMY_STACK_BYTES = 32 << 10,
    RESTORER_FLAG = 0x04000000,
    TICK_MARK = 0x7ca11
};

void tick_restorer(void);

struct kernel_sigaction ticks_program_action;

/* A bit for each of the process's timers that is ours. The kernel numbers them from 0. */
static uint64_t our_timers[1024];

static void list_timer(uint32_t id, bool is_ours)
{
    if (id >= sizeof our_timers * 8)
        return;
    if (is_ours)
        __atomic_or_fetch(&our_timers[id / 64], 1ULL << id % 64, __ATOMIC_RELAXED);
    else
        __atomic_and_fetch(&our_timers[id / 64], ~(1ULL << id % 64), __ATOMIC_RELAXED);
}

void ticks_after_fork(void)
{
    if (agent.settings.ticks)
        memset(our_timers, 0, sizeof our_timers);
}

/* The filter that forbids this is listed, but not yet installed. */
void ticks_stop_in_all_threads(void)
{
    for (uint32_t id = 0; agent.settings.ticks && id < sizeof our_timers * 8; id++) {
        if (our_timers[id / 64] >> id % 64 & 1) {
            list_timer(id, false);
            guest_system_call(SYS_timer_delete, id, 0, 0, 0, 0, 0);
        }
    }
}

static long set_action(const struct kernel_sigaction *action, struct kernel_sigaction *old)
{
    return system_call(SYS_rt_sigaction, TICK_SIGNAL, action, old, sizeof action->mask);
}

void ticks_install(void (*handler)(void))
{
    struct kernel_sigaction action = {(uint64_t)handler,
                                      SA_SIGINFO | SA_RESTART | SA_ONSTACK | RESTORER_FLAG,
                                      (uint64_t)tick_restorer, UINT64_MAX};
    if (agent.settings.ticks && set_action(&action, &ticks_program_action) < 0)
        agent.settings.ticks = false;
}

/* Returns whether the thread has a signal stack with room for a tick. */
static bool provide_stack(struct thread *thread)
{
    if (thread->tick_stack || thread->signal_stack_size >= ROOMY_STACK_BYTES)
        return true;
    long start = system_call(SYS_mmap, 0, TICK_STACK_BYTES, PROT_READ | PROT_WRITE,
                             MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start < 0)
        return false;
    struct kernel_stack stack = {(uint64_t)start, 0, TICK_STACK_BYTES};
    if (system_call(SYS_sigaltstack, &stack, &thread->displaced_stack) < 0) {
        system_call(SYS_munmap, start, TICK_STACK_BYTES);
        return false;
    }
    thread->tick_stack = thread->signal_stack = stack.start;
    thread->signal_stack_size = stack.size;
    return true;
}

/* The kernel refuses this while a handler runs on the stack, which then stays. */
static void take_stack_back(struct thread *thread)
{
    if (!thread->tick_stack || system_call(SYS_sigaltstack, &thread->displaced_stack) < 0)
        return;
    system_call(SYS_munmap, thread->tick_stack, TICK_STACK_BYTES);
    thread->tick_stack = 0;
    thread->signal_stack = thread->displaced_stack.start;
    thread->signal_stack_size = thread->displaced_stack.size;
}

void ticks_start(struct thread *thread)
{
    /* After an attach the thread restarts the system call that it was in, and a signal before that
     * would make the kernel forget how. So the first tick must not be the next one. */
    long first_us =
        agent.settings.adapter_options & ADAPTER_ATTACHED ? LONGEST_TICK_US + 1 : INTERVAL_US;
    struct itimerspec period = {{0, INTERVAL_US * 1000L}, {0, first_us * 1000}};
    struct sigevent event = {.sigev_value.sival_int = TICK_MARK,
                             .sigev_signo = TICK_SIGNAL,
                             .sigev_notify = SIGEV_THREAD_ID,
                             ._sigev_un._tid = thread->tid};
    if (!agent.settings.ticks || thread->process->borrows_memory || agent_finished() ||
        thread->tick_timer >= 0 || !seccomp_allows(SYS_rt_sigreturn) ||
        !seccomp_allows(SYS_timer_delete) || !provide_stack(thread))
        return;
    thread->user_ticks_ns = clock_read(CLOCK_USER_TICKS);
    if (system_call(SYS_timer_create, CLOCK_USER_AND_SYS_TICKS, &event, &thread->tick_timer) < 0)
        return;
    list_timer((uint32_t)thread->tick_timer, true);
    system_call(SYS_timer_settime, thread->tick_timer, 0, &period);
}

void ticks_stop(struct thread *thread)
{
    if (thread->tick_timer >= 0)
        system_call(SYS_timer_delete, thread->tick_timer);
    list_timer((uint32_t)thread->tick_timer, false);
    thread->tick_timer = -1;
    take_stack_back(thread);
}

void ticks_pause(struct thread *thread)
{
    struct itimerspec left = {0};
    if (thread->tick_timer >= 0 && !thread->paused_tick_ns &&
        system_call(SYS_timer_settime, thread->tick_timer, 0, &(struct itimerspec){0}, &left) == 0)
        thread->paused_tick_ns = (uint32_t)left.it_value.tv_nsec ?: 1;
}

void ticks_resume(struct thread *thread)
{
    struct itimerspec period = {{0, INTERVAL_US * 1000L}, {0, thread->paused_tick_ns}};
    if (thread->paused_tick_ns && thread->tick_timer >= 0)
        system_call(SYS_timer_settime, thread->tick_timer, 0, &period);
    thread->paused_tick_ns = 0;
}

static void fire(struct thread *thread, const struct dwarf_registers *at, uint64_t elapsed_us)
{
    uint64_t user = clock_read(CLOCK_USER_TICKS), user_us = (user - thread->user_ticks_ns) / 1000;
    thread->user_ticks_ns = user;
    struct observation observation = calls_begin_event(thread, NULL);
    agent.observer->tick(&observation, at, user_us < elapsed_us / 2);
    calls_end_event(thread);
}

bool ticks_is_ours(const siginfo_t *info)
{
    return info->si_code == SI_TIMER && info->si_value.sival_int == TICK_MARK;
}

void ticks_take(struct thread *thread, const siginfo_t *info, const ucontext_t *context)
{
    struct dwarf_registers at;
    if (agent_finished())
        ticks_stop(thread);
    else if (!thread->muted && interrupted_registers(context, &at))
        fire(thread, &at, (uint64_t)(1 + info->si_overrun) * INTERVAL_US);
}

uint64_t ticks_program_handler(void)
{
    if (ticks_program_action.handler == (uint64_t)SIG_DFL) {
        set_action(&ticks_program_action, NULL);
        system_call(SYS_tkill, system_call(SYS_gettid), TICK_SIGNAL);
    }
    return ticks_program_action.handler == (uint64_t)SIG_IGN ? 0 : ticks_program_action.handler;
}

bool ticks_before_sigaction(struct thread *thread, struct registers *registers)
{
    uint64_t *action = registers_syscall_argument(registers, 1);
    uint64_t *old = registers_syscall_argument(registers, 2);
    struct kernel_sigaction previous = ticks_program_action;
    /* A vfork child has handlers of its own, and no timer. */
    if (!agent.settings.ticks ||
        (uint32_t)*registers_syscall_argument(registers, 0) != TICK_SIGNAL ||
        thread->process->borrows_memory || agent_finished())
        return false;
    if (*action)
        ticks_program_action = *(const struct kernel_sigaction *)*action;
    if (*old)
        *(struct kernel_sigaction *)*old = previous;
    *action = *old = 0;
    return true;
}
