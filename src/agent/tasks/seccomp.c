#include "agent/tasks/seccomp.h"

#include <errno.h>
#include <linux/prctl.h>
#include <time.h>

#include "agent/calls/clock.h"
#include "segment/sandbox.h"

enum {
    MAX_DRAIN_MS = 200
};

struct sandbox seccomp_sandbox;

/* The system calls that have been checked and have not returned. */
static uint32_t calls_under_way;

bool seccomp_allows_words(const uint64_t words[7])
{
    return sandbox_allows(&seccomp_sandbox, words, (uint64_t)system_call_checked);
}

long system_call_checked(long number, long a, long b, long c, long d, long e, long f)
{
    long result = -EPERM;
    __atomic_add_fetch(&calls_under_way, 1, __ATOMIC_SEQ_CST);
    if (likely(!__atomic_load_n(&seccomp_sandbox.filter_count, __ATOMIC_SEQ_CST)) ||
        seccomp_allows(number, a, b, c, d, e, f))
        result = guest_system_call(number, a, b, c, d, e, f);
    __atomic_sub_fetch(&calls_under_way, 1, __ATOMIC_RELAXED);
    return result;
}

void seccomp_after_fork(void)
{
    calls_under_way = 0;
}

void seccomp_review(void)
{
    struct timespec time;
    agent.confined = !seccomp_allows(SYS_clock_gettime, CLOCK_THREAD_CPUTIME_ID, (uint64_t)&time);
    if (agent.confined)
        agent_report_loss(LOSS_CPU_CLOCK);
    if (!seccomp_allows(SYS_restart_syscall))
        agent.segment->forbids_stops = true;
}

/*
 * A filter for all threads may take effect between another thread's check and its call, so those
 * calls are waited for. The filter is listed but not yet installed, and must not forbid the wait.
 */
static void await_calls_under_way(bool may_sleep)
{
    static const struct timespec pause = {.tv_nsec = 1000000};
    for (uint64_t end = clock_now() + MAX_DRAIN_MS * 1000000ULL;
         __atomic_load_n(&calls_under_way, __ATOMIC_SEQ_CST) && clock_now() < end;)
        if (may_sleep)
            guest_system_call(SYS_nanosleep, (long)&pause, 0, 0, 0, 0, 0);
}

/* Strict mode allows none of the agent's calls, and also forbids reading the time-stamp counter. */
static struct sandbox_filter *add_strict_mode(void)
{
    static const struct sock_filter nothing = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_THREAD);
    clock_freeze();
    return sandbox_add(&seccomp_sandbox, &nothing, 1);
}

static struct sandbox_filter *add_filter(const struct sock_fprog *program, bool for_all_threads)
{
    /* Programs probe for seccomp with arguments that it rejects. */
    if ((uintptr_t)program < PAGE_BYTES || (uintptr_t)program->filter < PAGE_BYTES ||
        !program->len || program->len > BPF_MAXINSNS)
        return NULL;
    bool may_sleep = seccomp_allows(SYS_nanosleep);
    struct sandbox_filter *filter = sandbox_add(&seccomp_sandbox, program->filter, program->len);
    if (for_all_threads)
        await_calls_under_way(may_sleep);
    return filter;
}

bool seccomp_is_installing(const struct registers *registers)
{
    uint32_t number = registers_syscall_number(registers);
    uint32_t first = (uint32_t)*registers_syscall_argument(registers, 0);
    return (number == SYS_prctl && first == PR_SET_SECCOMP) ||
           (number == SYS_seccomp && first == SECCOMP_SET_MODE_FILTER) ||
           (number == SYS_seccomp && first == SECCOMP_SET_MODE_STRICT &&
            !(uint32_t)*registers_syscall_argument(registers, 1));
}

struct sandbox_filter *seccomp_before(const struct registers *registers)
{
    uint32_t first = (uint32_t)*registers_syscall_argument(registers, 0);
    uint64_t second = *registers_syscall_argument(registers, 1);
    const struct sock_fprog *program = (const void *)*registers_syscall_argument(registers, 2);
    bool is_prctl = registers_syscall_number(registers) == SYS_prctl;
    struct sandbox_filter *filter =
        (is_prctl ? second == SECCOMP_MODE_STRICT : first == SECCOMP_SET_MODE_STRICT)
            ? add_strict_mode()
            : add_filter(program, !is_prctl && second & SECCOMP_FILTER_FLAG_TSYNC);
    seccomp_review();
    return filter;
}

void seccomp_after(struct sandbox_filter *filter, int64_t result)
{
    if (filter && result < 0) {
        publish(filter->length, 0);
        seccomp_review();
    }
}
