/*
 * Each thread has a timer on its own CPU clock. Since Linux 5.10 such a timer expires as the thread
 * returns to user mode, so its signal never finds the thread in a system call and causes no EINTR.
 * The kernel charges each tick to user or to system time; the handler reads which it was.
 */
#include "agent/ticks.h"

#include <signal.h>
#include <time.h>
#include <ucontext.h>

#include "agent/clock.h"
#include "agent/observe.h"
#include "agent/requests.h"
#include "arch/guest.h"
#include "segment/adapter.h"

/* The calling thread's clocks, as the kernel's MAKE_THREAD_CPUCLOCK numbers them. */
enum {
    CLOCK_USER_AND_SYS_TICKS = -4,
    CLOCK_USER_TICKS = -3
};

/* No longer than any kernel's tick, so every tick is seen. */
enum {
    INTERVAL_US = 1000
};
enum {
    LONGEST_TICK_US = 10000
};
enum {
    RETRY_NS = 30000
};
enum {
    RESTORER_FLAG = 0x04000000
};
enum timer_mark {
    MARK_TICK = 0x7ca11,
    MARK_RETRY
};

void tick_handler(void);
void tick_restorer(void);
uint64_t ticks_on_signal(int number, siginfo_t *info, const ucontext_t *context);
extern const char agent_base[] __attribute__((visibility("hidden")));
extern const char agent_data[] __attribute__((visibility("hidden")));

struct kernel_sigaction ticks_program_action;

static long set_action(const struct kernel_sigaction *action, struct kernel_sigaction *old)
{
    return system_call(SYS_rt_sigaction, TICK_SIGNAL, action, old, sizeof action->mask);
}

void ticks_install(void)
{
    struct kernel_sigaction action = {(uint64_t)tick_handler,
                                      SA_SIGINFO | SA_RESTART | SA_ONSTACK | RESTORER_FLAG,
                                      (uint64_t)tick_restorer, 0};
    if (agent.settings.ticks && set_action(&action, &ticks_program_action) < 0)
        agent.settings.ticks = false;
}

static int32_t new_timer(const struct thread *thread, int clock, enum timer_mark mark)
{
    struct sigevent event = {.sigev_value.sival_int = mark,
                             .sigev_signo = TICK_SIGNAL,
                             .sigev_notify = SIGEV_THREAD_ID,
                             ._sigev_un._tid = thread->tid};
    int32_t timer = -1;
    system_call(SYS_timer_create, clock, &event, &timer);
    return timer;
}

void ticks_start(struct thread *thread)
{
    /* After an attach the thread restarts the system call that it was in, and a signal before that
     * would make the kernel forget how. So the first tick must not be the next one. */
    long first_us =
        agent.settings.adapter_options & ADAPTER_ATTACHED ? LONGEST_TICK_US + 1 : INTERVAL_US;
    struct itimerspec period = {{0, INTERVAL_US * 1000L}, {0, first_us * 1000}};
    if (!agent.settings.ticks || agent.confined || thread->process->borrows_memory ||
        agent_finished())
        return;
    thread->user_ticks_ns = clock_read(CLOCK_USER_TICKS);
    thread->tick_timer = new_timer(thread, CLOCK_USER_AND_SYS_TICKS, MARK_TICK);
    if (system_call(SYS_timer_settime, thread->tick_timer, 0, &period) < 0)
        agent_report_loss(LOSS_TICKS);
}

static void delete_timer(int32_t *timer)
{
    if (*timer >= 0 && !agent.confined)
        system_call(SYS_timer_delete, *timer);
    *timer = -1;
}

void ticks_stop(struct thread *thread)
{
    delete_timer(&thread->tick_timer);
    delete_timer(&thread->retry_timer);
}

static void record(struct thread *thread, uint64_t address, uint32_t elapsed_us)
{
    uint64_t user = clock_read(CLOCK_USER_TICKS);
    uint64_t user_us = (user - thread->user_ticks_ns) / 1000;
    /* The timer's intervals and the kernel's ticks do not divide time at the same points. */
    uint32_t sys_us = user_us + INTERVAL_US / 2 < elapsed_us ? elapsed_us - (uint32_t)user_us : 0;

    thread->user_ticks_ns = user;
    if (thread->ticks_written - thread->ticks_read < TICK_RING) {
        thread->ticks[thread->ticks_written % TICK_RING] =
            (struct tick){lane_innermost(&thread->lane), address, elapsed_us - sys_us, sys_us};
        publish(thread->ticks_written, thread->ticks_written + 1);
    }
    if (agent.observer && agent.observer->tick)
        observe_tick(address, sys_us > elapsed_us / 2);
}

/*
 * The program's use of this signal is to cancel a thread, which unwinds from the handler. Our code
 * has no unwind tables, so if the thread is in it, the signal is put off until it has left.
 */
static bool put_off(struct thread *thread, uint64_t address)
{
    static const struct itimerspec soon = {.it_value.tv_nsec = RETRY_NS};
    bool in_agent = (address >= (uint64_t)agent_base && address < (uint64_t)agent_data) ||
                    (agent.settings.vdso_clock && thread->lane.current & HOOK_DEPTH_MASK);
    if (thread->state != THREAD_RUNNING || agent.confined ||
        !(in_agent || requests_is_stub_address(address)))
        return false;
    if (thread->retry_timer < 0)
        thread->retry_timer = new_timer(thread, CLOCK_MONOTONIC, MARK_RETRY);
    return system_call(SYS_timer_settime, thread->retry_timer, 0, &soon) == 0;
}

/* Returns the program's handler, if it is to run. */
uint64_t ticks_on_signal(int number, siginfo_t *info, const ucontext_t *context)
{
    struct thread *thread = agent_thread();
    uint64_t address = (uint64_t)context->uc_mcontext.gregs[REG_RIP];
    int mark = info->si_code == SI_TIMER ? info->si_value.sival_int : 0;

    if (mark == MARK_TICK) {
        if (thread->state != THREAD_RUNNING || agent.confined)
            return 0;
        if (agent_finished())
            ticks_stop(thread);
        else
            record(thread, address, (uint32_t)(1 + info->si_overrun) * INTERVAL_US);
        return 0;
    }
    if (ticks_program_action.handler == (uint64_t)SIG_IGN)
        return 0;
    if (ticks_program_action.handler == (uint64_t)SIG_DFL) {
        set_action(&ticks_program_action, NULL);
        system_call(SYS_tkill, system_call(SYS_gettid), number);
        return 0;
    }
    if ((mark == MARK_RETRY || info->si_code == SI_TKILL) && put_off(thread, address))
        return 0;
    if (mark == MARK_RETRY) {
        info->si_code = SI_TKILL;
        info->si_pid = thread->process->pid;
    }
    return ticks_program_action.handler;
}

void ticks_before_sigaction(struct thread *thread, struct registers *registers)
{
    const struct kernel_sigaction *action = (const void *)registers->rsi;
    struct kernel_sigaction *old = (void *)registers->rdx, previous = ticks_program_action;
    /* A vfork child has handlers of its own, and no timer. */
    if (!agent.settings.ticks || thread->process->borrows_memory || agent_finished())
        return;
    if (action)
        ticks_program_action = *action;
    if (old)
        *old = previous;
    thread->sigaction_arguments[0] = registers->rsi;
    thread->sigaction_arguments[1] = registers->rdx;
    thread->in_sigaction = true;
    registers->rsi = registers->rdx = 0;
}

void ticks_after_sigaction(struct thread *thread, struct registers *registers)
{
    thread->in_sigaction = false;
    registers->rsi = thread->sigaction_arguments[0];
    registers->rdx = thread->sigaction_arguments[1];
}
