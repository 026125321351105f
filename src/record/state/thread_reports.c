#include "record/state/thread_reports.h"

static const struct thread_report *find_report(const struct thread_record *thread)
{
    struct segment_reader *reader = &thread->process->exec->reader;
    const struct process *process =
        segment_follow(reader, (struct process *)thread->process->shared);
    struct thread_report *next = process ? segment_load(process->newest_thread_report) : NULL;
    /* Threads that add reports at the same time may pass the limit by a few. */
    for (int left = 2 * MAX_THREAD_REPORTS; left--;) {
        const struct thread_report *report = segment_follow(reader, next);
        if (!report || report->tid == thread->shared->tid)
            return report;
        next = report->older;
    }
    return NULL;
}

char *thread_reports_name(const struct thread_record *thread)
{
    const struct thread_report *report = find_report(thread);
    const struct thread_name *name = &thread->shared->runtime_name;
    if (report && report->name.given_ns > name->given_ns)
        name = &report->name;
    g_autofree char *text = g_strndup(name->text, sizeof name->text);
    return *text ? g_utf8_make_valid(text, -1)
                 : g_strndup(thread->shared->name, sizeof thread->shared->name);
}

struct interpreter_frames thread_reports_frames(const struct thread_record *thread)
{
    const struct thread_report *report =
        thread->shared->interpreter_frames.root ? NULL : find_report(thread);
    return report ? report->interpreter_frames : thread->shared->interpreter_frames;
}

pid_t thread_reports_deadlock(const struct thread_record *thread, struct thread_name *lock)
{
    const struct thread_report *report = find_report(thread);
    pid_t owner = report ? segment_load(report->lock_owner) : 0;
    if (owner)
        *lock = report->awaited_lock;
    return owner;
}
