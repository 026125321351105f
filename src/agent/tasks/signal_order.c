/*
 * A signal that is queued again goes behind those of its number that are waiting. So its contents
 * are held here, and what is queued is marked. Each signal that comes before the marked one hands
 * over what is held, and leaves its own contents in that place:
 *
 *     the kernel delivers   B  C  mark
 *     the handler sees      A  B  C
 */
#include "agent/tasks/signal_order.h"

enum {
    FIRST_QUEUED_SIGNAL = 32,
    MARK = 0x7ca11 /* in si_errno, which the kernel passes on and nobody uses */
};

static struct held_signal *find(struct thread *thread, int number)
{
    for (size_t i = 0; i < HELD_SIGNALS; i++)
        if (thread->held_signals[i].number == number)
            return &thread->held_signals[i];
    return NULL;
}

void signal_order_hold(struct thread *thread, int number, siginfo_t *info)
{
    struct held_signal *held = find(thread, 0);
    if (number < FIRST_QUEUED_SIGNAL || !held || find(thread, number))
        return;
    held->number = number;
    memcpy(held->info, info, sizeof held->info);
    info->si_errno = MARK;
}

void signal_order_restore(struct thread *thread, int number, siginfo_t *info)
{
    struct held_signal *held = find(thread, number);
    if (!held)
        return;
    struct held_signal next = {info->si_errno == MARK ? 0 : number, {0}};
    memcpy(next.info, info, sizeof next.info);
    memcpy(info, held->info, sizeof held->info);
    *held = next;
}
