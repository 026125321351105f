/*
 * The table of exec states, with their processes and threads. Agents announce new threads through
 * their segments; the table takes them up, and has the sampler watch them until they are harvested.
 */
#pragma once

#include "record/state/exec_state.h"
#include "sample/sampler.h"

struct task_table {
    GPtrArray *execs; /* struct exec_state, oldest first */
    struct sampler *sampler;
    GHashTable *ended_mappings; /* for a client: pid -> the mappings that it last had */
    uint32_t next_serial;
};

struct task_table *tasks_new(const struct clock_scale *clock);
void tasks_free(struct task_table *tasks);

/* Takes over an exec state. Returns its first process, which has no mappings yet. */
struct process_record *tasks_add_exec(struct task_table *tasks, struct exec_state *exec, pid_t pid);
/* Takes up the threads that the agent has announced. */
void tasks_discover(struct task_table *tasks, struct exec_state *exec);
/* These free one that has been taken off its exec state's list. */
void tasks_free_thread(struct thread_record *thread);
void tasks_free_process(struct task_table *tasks, struct process_record *process);
/* The newest process with this id, or NULL. */
struct process_record *tasks_find_process(const struct task_table *tasks, pid_t pid);
/* The mappings of a process, which for a client may have ended; or NULL. */
const GArray *tasks_mappings(const struct task_table *tasks, pid_t pid);

/* Returns the thread's `tid`, having found it if need be: 0 if it is unborn, -1 if it is gone. */
pid_t tasks_identify(struct thread_record *thread);
bool tasks_has_died(const struct process_record *process);
/* Reads the CPU clocks of all the process's threads from outside, just before they vanish. */
void tasks_read_cpu_clocks(struct process_record *process);
/* Reads a thread's CPU clock now and then while one span lasts, in case the span never ends. */
void tasks_watch_long_span(struct thread_record *thread, uint64_t now);

/*
 * Walks the table, oldest first. Use one of the three steps throughout a walk:
 *
 *     for (struct task_cursor at = tasks_cursor(tasks); tasks_next_process(&at);)
 *         use(at.exec, at.process);
 */
struct task_cursor {
    struct exec_state *exec;
    struct process_record *process;
    struct thread_record *thread;
    const struct task_table *table;
    guint next_exec, next_item;
};

static inline struct task_cursor tasks_cursor(const struct task_table *tasks)
{
    return (struct task_cursor){.table = tasks};
}

bool tasks_next_exec(struct task_cursor *at);
bool tasks_next_process(struct task_cursor *at);
bool tasks_next_thread(struct task_cursor *at);
