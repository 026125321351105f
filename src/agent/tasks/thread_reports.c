#include "agent/tasks/thread_reports.h"

#include "agent/calls/clock.h"
#include "agent/calls/memory.h"

/* The calling thread's record, if it is the one meant. */
static struct thread *own_record(int32_t tid)
{
    struct thread *thread = agent_thread();
    return thread->state == THREAD_RUNNING && (!tid || tid == thread->tid) ? thread : NULL;
}

/* NULL if there is no room for another. */
static struct thread_report *report_on(int32_t tid)
{
    struct process *process = agent.process;
    struct thread_report *report =
        __atomic_load_n(&process->newest_thread_report, __ATOMIC_ACQUIRE);
    while (report && report->tid != tid)
        report = report->older;
    if (report || !tid || process->thread_reports >= MAX_THREAD_REPORTS ||
        !(report = memory_take_for_good(sizeof *report)))
        return report;
    __atomic_add_fetch(&process->thread_reports, 1, __ATOMIC_RELAXED);
    report->tid = tid;
    while (!__atomic_compare_exchange_n(&process->newest_thread_report, &report->older, report,
                                        true, __ATOMIC_RELEASE, __ATOMIC_RELAXED))
        ;
    return report;
}

static void give_name(struct thread_name *name, const char *text)
{
    size_t length = strlen(text);
    memcpy(name->text, text, length < sizeof name->text ? length + 1 : sizeof name->text);
    name->given_ns = clock_now();
}

void thread_reports_name(int32_t tid, const char *text)
{
    if (agent_finished())
        return;
    struct thread *thread = own_record(tid);
    struct thread_report *report = thread ? NULL : report_on(tid);
    struct thread_name *name = thread ? &thread->runtime_name : report ? &report->name : NULL;
    if (name)
        give_name(name, text);
}

void thread_reports_deadlock(int32_t tid, int32_t owner, const char *lock)
{
    struct thread_report *report = agent_finished() ? NULL : report_on(tid);
    if (!report)
        return;
    give_name(&report->awaited_lock, lock);
    publish(report->lock_owner, owner);
}

void thread_reports_frames(int32_t tid, const struct interpreter_frames *frames)
{
    if (agent_finished())
        return;
    struct thread *thread = own_record(tid);
    struct thread_report *report = thread ? NULL : report_on(tid);
    if (thread || report)
        *(thread ? &thread->interpreter_frames : &report->interpreter_frames) = *frames;
}
