/* The life of a thread's record. */
#pragma once

#include "agent/agent.h"

/* Stands in until the segment is known. */
extern struct thread thread_idle;

/* With --instructions the stand-in needs room for counters too. */
struct thread *threads_new_idle(void);
struct process *threads_new_process(struct process *parent);
/* Returns an unborn thread that the collector knows of, or NULL if memory is exhausted. */
struct thread *threads_prepare(struct process *process);
/* Makes it the calling thread's. With NULL, the calling thread goes unmeasured. */
void threads_begin(struct thread *thread);
void threads_set_gs(const struct thread *thread);
void threads_read_name(struct thread *thread);
/* Closes the calling thread's calls and hands its record over. */
void threads_end(struct thread *thread);
