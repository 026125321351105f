/*
 * The recorder's vocabulary.
 *
 * A recording follows *images*. An image is one exec of a program: it has an agent, a segment, and
 * a thread here that answers its requests. Its processes are that program and its forks, each with
 * its own list of mapped modules. The main thread notices threads and processes that have ended and
 * harvests them into the results; the sampler runs on a thread of its own.
 *
 * `lock` guards all of this, but for what belongs to the sampler.
 */
#pragma once

#include <signal.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "record/record.h"
#include "runtimes/runtime.h"
#include "segment/segment.h"

/* An ELF file with one plan. */
struct module {
    struct binary *binary;
    struct plan *plan;
    struct plan *listing_plan; /* the essentials-only plan, if it was needed first; else NULL */
    GArray *probes;            /* struct client_probe */
    uint8_t *chosen;           /* by --only and --skip: an enum plan_use for each function */
    uint32_t first_function;   /* serial number */
    uint32_t *catalog_indexes; /* for each function, its index + 1 once it has one */
    uint64_t *counters;        /* with --instructions, summed over the threads that have ended */
    bool described;            /* its refusals are in the catalog */
};

/* A module in one process. */
struct mapping {
    struct module *module; /* NULL if the file could not be read */
    const struct plan *plan;
    uint64_t bias;
    uint64_t code_start, code_end; /* whole pages */
    uint64_t stubs_start, stubs_end;
    GBytes *uses;    /* an enum plan_use for each function; NULL if nothing was patched */
    GArray *patches; /* after an attach, struct plan_patch to undo; else NULL */
    uint64_t inode;
};

struct image {
    struct recording *recording;
    struct segment *segment;  /* the program can write to it: trust nothing there */
    struct settings settings; /* as they were given */
    int segment_fd;
    uint64_t segment_inode;
    uint64_t segment_address, agent_address; /* in the program */
    const struct runtime *runtime;           /* or NULL */
    char *executable, *command;
    uint8_t short_paths[SHORT_PATHS_BYTES]; /* the agent's, to copy behind each module's stubs */

    GPtrArray *processes, *threads; /* those not yet harvested */
    GHashTable *shared_threads;     /* the set of their struct thread */
    GHashTable *definitions;        /* function number -> catalog index + 1 */
    GHashTable *counter_offsets;    /* module -> offset from the %gs base */
    GHashTable *tail_called;        /* imported symbols that measured functions end by jumping to */
    uint32_t next_counter_offset;
    unsigned module_requests;
    bool ready;  /* its first libraries are patched */
    bool served; /* a thread is answering it */
    bool retired;
    bool damaged;
};

struct process_record {
    struct image *image;
    uint64_t shared; /* its struct process, as the program addresses it */
    pid_t pid, parent_pid;
    int pidfd;
    bool vanished; /* it had ended before it was first seen */
    bool left_out; /* see launcher.h */
    unsigned threads;
    GArray *mappings;
    unsigned pins;               /* a server is working on it, perhaps without the lock */
    uint64_t end_ns;             /* or 0 */
    uint64_t unfollowed_exec_ns; /* when it set out to execute a program that is not measured */
    uint32_t serial;
};

struct thread_record {
    struct process_record *process;
    struct thread *shared;
    struct samples *samples; /* the sampler's */
    GArray *foreign_ticks;   /* struct foreign_tick */
    struct tally *baseline;  /* what it had measured when --delay ran out, or NULL */
    bool in_exec;
    /* The last reading of its CPU clock from outside, for a span that never ends. */
    struct {
        uint64_t at_ns, cpu_ns;
        bool running;
    } outside;
};

/* Time that ticks found in code without hooks, called from a node. */
struct foreign_tick {
    uint64_t node;
    uint32_t function; /* catalog index */
    uint64_t user_us, sys_us;
};

struct recording {
    struct record_options options;
    struct settings settings; /* the pattern for each image's */
    GMutex lock, planning;
    GPtrArray *images, *modules;
    GHashTable *modules_by_key;
    uint32_t next_function, next_process;
    GPtrArray *notes;
    uint64_t pattern_matches;

    struct catalog *catalog;
    struct results *results;
    struct sampler *sampler;
    struct perf *perf;          /* or NULL */
    GHashTable *ended_mappings; /* for a client: pid -> the mappings that it last had */

    pid_t pid;
    int pidfd, signal_fd;
    sigset_t signal_mask; /* as it was before */
    bool attached, warming_up, ending, closed;
    bool patched;         /* an attached process has yet to get its code back */
    bool interrupted;     /* a signal to calltime ended the recording */
    bool may_be_launcher; /* the command is a script, and no runtime has started yet */
    unsigned helper_threads;
    GCond changed;
    uint64_t started_ns, measured_from_ns, ended_ns;
    uint64_t attach_pause_ns, detach_pause_ns;
    int64_t started_unix_ns;
    int status; /* wait(2)'s, or -1 */
    struct rusage usage, usage_before;
    char *command;
    struct profile *final_profile; /* taken when --duration ran out */
};

static inline const struct record_client *recording_client(const struct recording *recording)
{
    static const struct record_client none;
    return recording->options.client ? recording->options.client : &none;
}

static inline bool recording_has_filters(const struct recording *recording)
{
    return recording->options.only || recording->options.skip;
}

/* Sets `usage` from /proc, for a program that still runs. */
void recording_read_usage(struct recording *recording);
/* On the agent's clock. */
uint64_t recording_now(const struct recording *recording);
/* Keeps one copy of each sentence. Call it with the lock held. */
G_GNUC_PRINTF(2, 3) void recording_note(struct recording *recording, const char *format, ...);
/* Sets a RECORD_FAILED error that ends with errno's text. Returns false. */
G_GNUC_PRINTF(2, 3) bool recording_fail(GError **error, const char *format, ...);
