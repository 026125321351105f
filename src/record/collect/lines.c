#include "record/collect/lines.h"

#include "process/procfs.h"
#include "record/collect/line_samples.h"
#include "record/state/thread_reports.h"
#include "sample/python_line.h"
#include "sample/ruby_line.h"

enum {
    /* A thread that was blocked and has made no call since is passed over this many times. */
    BLOCKED_POLLS = 8,
    /* With more threads than this to look at, they take turns. */
    LOOKS_IN_A_POLL = 8
};

static void add(struct collection *collection, struct thread_record *thread,
                struct line_samples samples)
{
    samples.source = g_string_chunk_insert_const(collection->catalog->strings, samples.source);
    samples.count = 1;
    thread->lines.samples = thread->lines.samples ?: line_samples_new();
    line_samples_add(thread->lines.samples, samples);
}

static uint64_t progress_of(const struct thread *shared)
{
    return shared->span_start_ns + shared->managed_calls;
}

static bool is_due(struct thread_record *thread)
{
    const struct thread *shared = thread->shared;
    struct thread_lines *lines = &thread->lines;
    if (shared->state != THREAD_RUNNING || shared->muted || shared->in_own_work)
        return false;
    if (!lines->polls_to_skip || lines->progress != progress_of(shared))
        return true;
    lines->polls_to_skip--;
    return false;
}

static void look_at(struct collection *collection, struct thread_record *thread)
{
    struct interpreter_frames frames = thread_reports_frames(thread);
    pid_t tid = tasks_identify(thread);
    bool is_running = frames.root && tid > 0 && procfs_thread_is_running(thread->process->pid, tid);
    thread->lines.progress = progress_of(thread->shared);
    thread->lines.polls_to_skip = is_running ? 0 : BLOCKED_POLLS;
    /* While the agent is at work, the time is no line's. */
    if (!is_running || segment_load(thread->shared->busy))
        return;
    uint64_t node = sampler_top_node(thread->samples);
    struct interpreter_place place;
    if ((frames.kind == INTERPRETER_PYTHON ? python_line_read : ruby_line_read)(tid, &frames,
                                                                                &place))
        add(collection, thread,
            (struct line_samples){node, PROFILE_NONE, place.first_line, place.file,
                                  .line = place.line});
}

void lines_poll(struct collection *collection)
{
    const struct run *run = collection->run;
    if (run->options.client || run->timeline.warming_up)
        return;
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    for (struct task_cursor at = tasks_cursor(collection->tasks); tasks_next_thread(&at);)
        if (at.exec->runtime && !at.exec->runtime->compiles && !at.exec->retired &&
            is_due(at.thread))
            g_ptr_array_add(due, at.thread);
    for (int i = 0; i < LOOKS_IN_A_POLL && due->len; i++)
        look_at(collection,
                g_ptr_array_remove_index_fast(due, (guint)g_random_int_range(0, (int)due->len)));
}

void lines_add_compiled(struct collection *collection, struct thread_record *thread,
                        uint32_t function, uint32_t line)
{
    const char *source = catalog_entry_at(collection->catalog, function)->function.source;
    if (source)
        add(collection, thread, (struct line_samples){0, function, 0, source, .line = line});
}
