/*
 * Answers the agents' requests, with one thread for each exec state. A thread of the program asks
 * by filling in the request in its record and ringing the segment's doorbell, and then sleeps on a
 * futex. While it waits, the server can order it to run system calls and to apply patches, so new
 * libraries need no ptrace. Only across an exec is the thread traced, to put a new agent into the
 * new program.
 */
#pragma once

#include "process/tracee.h"
#include "record/collect/collection.h"
#include "record/inject/planner.h"

struct server {
    struct run *run;
    struct task_table *tasks;
    struct collection *collection;
    /* Is offered each program but the first that calltime starts, and returns whether it will be
     * sampled and so needs no agent. It takes the run's lock. */
    bool (*sample_instead)(void *self, pid_t pid);
    void *self;

    /* It owns the rest. */
    struct planner *planner;
    struct stub_files *stub_files;
    unsigned threads;
    GCond thread_ended;
};

struct server *server_new(struct collection *collection);
void server_free(struct server *server);

/* These need the run's lock. */

/* Takes over an exec state, and tells the client. Returns its first process. */
struct process_record *server_register(struct server *server, struct exec_state *exec, pid_t pid);
/* Starts a thread that serves an exec state until that is retired. */
void server_start(struct server *server, struct exec_state *exec);

/* These take the run's lock. */

/* Starts the agent in a tracee that has just executed a program, and registers its state. The
 * caller lets the tracee go. */
struct exec_state *server_adopt(struct server *server, struct tracee *tracee, GError **error);
/* Returns once all the server's threads have ended. */
void server_stop(struct server *server);
