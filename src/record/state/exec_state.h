/*
 * An exec state is what one exec of a program gives rise to: an agent, a segment, and the processes
 * that share them. Those are the program and its forks, each with its own mappings and threads. A
 * process that executes another program leaves its state and starts a new one.
 */
#pragma once

#include "estimate/thread_data.h"
#include "process/segment_reader.h"
#include "record/state/mappings.h"
#include "record/state/run.h"
#include "runtimes/runtime.h"

struct exec_state {
    struct run *run;
    struct segment_reader reader;
    struct settings settings; /* as they were given */
    int segment_fd;
    uint64_t segment_inode;
    uint64_t huge_end;                  /* the offset up to which huge pages have been asked for */
    uint64_t agent_address, agent_size; /* in the program */
    const struct runtime *runtime;      /* or NULL */
    char *executable, *command;

    GPtrArray *processes, *threads; /* those not yet harvested */
    GHashTable *shared_threads;     /* the set of their struct thread */
    GHashTable *definitions;        /* function number -> catalog index + 1 */
    GHashTable *counter_offsets;    /* module -> offset in a thread's slot */
    GHashTable *tail_called;        /* imported symbols that measured functions end by jumping to */
    GArray *event_code;             /* see collect/event_samples.c; or NULL */
    uint32_t next_counter_offset;
    unsigned module_requests;
    bool skips_notice;       /* the agent was told not to pass on the loader's first */
    bool ready;              /* its first libraries are patched */
    bool reaches_stub_files; /* when it was last asked */
    bool served;             /* a thread is answering it */
    bool retired;            /* all its processes have been harvested */
};

struct process_record {
    struct exec_state *exec;
    uint64_t shared; /* its struct process, as the program addresses it */
    pid_t pid, parent_pid;
    int pidfd;     /* or -1, if descriptors are scarce */
    bool vanished; /* it had ended before it was first seen */
    bool left_out; /* see collect/launcher.h */
    unsigned threads;
    GArray *mappings;
    unsigned pins;               /* a server is working on it, perhaps without the lock */
    uint64_t end_ns;             /* or 0 */
    uint64_t unfollowed_exec_ns; /* when it set out to execute a program that is not measured */
    uint32_t serial;
    uint64_t uncounted_ns;     /* CPU time that samples found in code without hooks */
    _Atomic bool wants_stacks; /* see collect/sampled_paths.h */
    /* See collect/compiled_lines.c. */
    GTree *compiled_code;
    const struct code_lines *newest_code;
    bool has_probe_code;
};

/* The CPU time that samples found in code without hooks, below a node. */
struct uncounted_samples {
    uint64_t node;     /* 0 if that is not known */
    uint32_t function; /* catalog index */
    uint64_t ns;
};

/* Where samples have found a thread's instruction pointer. */
struct thread_pcs {
    pid_t tid;             /* once it is being sampled */
    GHashTable *functions; /* catalog index -> struct code_samples */
    GArray *uncounted;     /* struct uncounted_samples */
    GHashTable *paths;     /* see collect/sampled_paths.h */
    GArray *unplaced;      /* see collect/method_samples.h; or NULL */
    uint64_t count, agent_ns;
    struct call_density {
        uint64_t calls_before, cpu_ns; /* of the current window */
        bool is_high;                  /* in the last one */
    } density;                         /* see collect/event_samples.h */
};

/* Of a function of the catalog. They are added if they are new. */
struct code_samples *thread_pcs_of(struct thread_pcs *pcs, uint32_t function);

/* See collect/lines.h. */
struct thread_lines {
    GHashTable *samples; /* a set of struct line_samples, or NULL */
    uint64_t progress;   /* when it was last found blocked */
    unsigned polls_to_skip;
};

struct thread_record {
    struct process_record *process;
    struct thread *shared;
    pid_t tid;               /* in our PID namespace; 0 until tasks_identify has found it */
    struct samples *samples; /* the sampler's */
    struct thread_pcs pcs;
    struct thread_lines lines;
    struct thread_snapshot *baseline; /* what it had measured when --delay ran out, or NULL */
    const struct latencies *newest_cataloged; /* see collect/first_calls.c */
    struct watched_wait *watched_wait;        /* see record/waits/watch.h; or NULL */
    bool in_exec;
    struct cpu_reading outside; /* the last one, for a span that never ends */
};

/* It has a copy of the run's settings, and no segment yet. */
struct exec_state *exec_new(struct run *run);
void exec_free(struct exec_state *exec);
/* Whether these are the areas of one of its processes. A thread id from the segment may be forged.
 */
bool exec_owns(const struct exec_state *exec, const GArray *vmas);
/* The struct process that a process's address space belongs to, or 0 if no agent of this state runs
 * in it. Sets errno if its memory cannot be read. */
uint64_t exec_owner_of(const struct exec_state *exec, pid_t pid);
/* Has the kernel tell the agent at once if the calling thread dies. NULL takes that back. */
void exec_watch_life(const struct exec_state *exec);
/* Makes its server thread look for requests, and at whether it should stop. */
void exec_wake_server(const struct exec_state *exec);
/* Whether the agent's tree is large, and about to grow past the segment's huge pages. */
bool exec_needs_huge_page(const struct exec_state *exec);
/* Adds the next one. It releases the run's lock meanwhile, so only the state's server may call it.
 */
void exec_add_huge_page(struct exec_state *exec);
/* Keeps the agent's calibration in the run's settings, so that later agents need none. */
void exec_learn_costs(struct exec_state *exec);

static inline bool exec_is_in_agent(const struct exec_state *exec, uint64_t address)
{
    return address - exec->agent_address < exec->agent_size;
}

static inline void *exec_observer_memory(const struct exec_state *exec)
{
    return (char *)exec->reader.segment + exec->settings.blocks_end;
}
