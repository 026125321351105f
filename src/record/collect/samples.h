/*
 * Takes samples of the instruction pointer, and finds the functions that they have hit. That must
 * be done while the mappings are still those of the moment of the sample, so before a module is
 * dropped.
 *
 * The source is perf_event_open where that is allowed, and otherwise brief stops with ptrace.
 */
#pragma once

#include "record/collect/collection.h"

/* For a program that is about to be executed, or one that is running. */
void samples_open(struct collection *collection, bool is_running);
void samples_close(struct collection *collection);
/* Drains the source, lowers its rate as the run goes on, and has it follow new threads. */
void samples_collect(struct collection *collection);
/* Before a thread's record goes. */
void samples_forget_thread(struct collection *collection, struct thread_record *thread);
/* Between the two, the thread is free to be traced by the caller. Neither needs the lock. */
void samples_hold_thread(struct collection *collection, pid_t tid);
void samples_release_thread(struct collection *collection, pid_t tid);
