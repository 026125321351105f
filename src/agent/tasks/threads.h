/* The life of a thread's record. */
#pragma once

#include "agent/agent.h"

/* Stands in until the segment is known. */
extern struct thread thread_idle;
/* The process that this address space belongs to. By this the recorder tells forks apart. */
extern struct process *threads_own_process;

/* With --instructions the stand-in needs room for counters too. */
struct thread *threads_new_idle(void);
struct process *threads_new_process(struct process *parent);
/* Sets up a zeroed record. False if memory is exhausted. */
bool threads_init(struct thread *thread, struct process *process);
/* Returns an unborn thread that the recorder knows of, or NULL if memory is exhausted. */
struct thread *threads_prepare(struct process *process);
/* Makes it the calling thread's. With NULL, the calling thread goes unmeasured. `id` is NULL, or
 * holds the thread's id. */
void threads_begin(struct thread *thread, const int32_t *id);
/* Only makes it the record that stubs and hooks find. */
void threads_switch_to(const struct thread *thread);
void threads_read_name(struct thread *thread);
/* Closes the calling thread's calls and hands its record over. */
void threads_end(struct thread *thread);
