/*
 * A profile in memory: what was measured, with nothing derived. Items refer to each other by index.
 * Strings belong to the profile (profile_intern). Times are nanoseconds, with calltime's own cost
 * already taken out.
 */
#pragma once

#include "profile/constants.h"
#include "profile/times.h"

/* One recording. A merged profile has several. */
struct profile_run {
    const char *command; /* quoted as for a shell */
    const char *directory;
    const char *host;
    const char *kernel;
    const char *cpu_model;
    const char *calltime_version;
    const char *options; /* those given to record, as typed */
    int64_t cpu_count;
    int64_t started_unix_ns;
    int64_t elapsed_ns;
    int64_t user_ns, sys_ns; /* as the kernel reports them, so with calltime's cost */
    int64_t max_rss_bytes;
    int64_t minor_faults, major_faults;
    int64_t voluntary_switches, involuntary_switches;
    int64_t overhead_ns; /* calltime's own cost, summed over threads */
    int64_t exit_status; /* 128 + N after signal N; unknown after a detach and in a snapshot */
    bool has_waits;      /* its waits were recorded */
};

/* One program in one process: an exec starts another, with the same pid. */
struct profile_process {
    uint32_t run;
    int64_t pid, parent_pid;
    const char *name;
    const char *command;
    const char *runtime;    /* "native", "ruby", "python" or "java" */
    int64_t before_main_ns; /* from exec to main, or unknown */
};

struct profile_thread {
    uint32_t process;
    int64_t tid;
    const char *name;
    int64_t count; /* more than 1 where many short threads share a row */
};

struct profile_module {
    const char *path;     /* the ELF file, source file or package */
    const char *build_id; /* or NULL */
    bool native;
};

enum profile_type {
    PROFILE_FUNC,
    PROFILE_GC,
    PROFILE_OBJ_NEW,
    PROFILE_INIT,
};

enum {
    PROFILE_TYPES = PROFILE_INIT + 1
};

struct profile_bucket {
    uint32_t bucket; /* see segment/histogram.h */
    int64_t count;
};

/* Latencies of a function's calls. One that was timed may be counted for many that were not. */
struct profile_histogram {
    GArray *buckets; /* struct profile_bucket, ascending; NULL if there are none */
    int64_t count, sum_ns, min_ns, max_ns;
};

/* Only functions that ran, or that could not be measured, are listed. */
struct profile_function {
    uint32_t module;
    enum profile_type type;
    const char *name;
    uint64_t address, size; /* native: in the file */
    const char *source;     /* or NULL */
    int64_t line;           /* or 0 */
    const char *refusal;    /* why its calls could not be counted, or NULL */
    bool estimated;         /* its exclusive time rests on samples */
    int64_t partial_calls;  /* open at an attach, a fork, the end of --delay or the end */
    int64_t timed_calls;  /* that its histograms rest on where one may stand for many; or unknown */
    int64_t instructions; /* exclusive, or unknown */
    struct profile_histogram inclusive, exclusive;
    struct profile_histogram lifetimes; /* from entry to return, of the calls that were suspended */
};

/*
 * A node of one thread's call tree. A parent precedes its children, and is a true caller. Recursion
 * is folded: the path to a node is one real stack that stands for all with the same functions, so a
 * function may occur on it more than once.
 *
 * An `init` node stands between the loader and a library's constructors, with no time of its own.
 */
struct profile_context {
    uint32_t parent; /* PROFILE_NONE: called from <Total> */
    uint32_t thread;
    uint32_t function;
    int64_t calls; /* unknown for code that was only sampled */
    /* The exclusive times of times.h: wall_ns, user_ns, sys_ns and so on. User plus system time is
     * CPU time, which is at most wall time. A kind of time that the profile does not know is 0. */
    FOR_EACH_STORED_TIME(TIME_FIELD)
    /* How long its calls were suspended, also inside their callees; unknown in older files. It is
     * not one of times.h, since a caller that ran on meanwhile has no part in it. */
    int64_t suspended_ns;
    /* An address within the instruction of its parent's function that called it, or 0. Only samples
     * tell, and a function then has a context below its caller for each such place. */
    uint64_t call_site;
};

/* One machine instruction that was sampled or counted. Sorted by function, then address. */
struct profile_instruction {
    uint32_t function;
    uint64_t address;
    /* Its share of the function's samples is its share of the exclusive CPU time. */
    int64_t samples;
    int64_t executed; /* or unknown */
    int64_t taken;    /* of a conditional branch, or unknown */
};

/* One of the slowest calls of a function. See profile/slow.h. */
struct profile_slow_call {
    uint32_t context;
    int64_t start_ns; /* since the run began */
    int64_t wall_ns;
    int64_t cpu_ns;     /* or unknown */
    int64_t stopped_ns; /* by a garbage collector on another thread; no part of `wall_ns` */
    bool estimated;     /* its length is from polls, and not from the clock */
};

/* The exclusive time that one context had within a slow call, from polls; or, if it has a reason,
 * one of that call's waits. The time of a wait is also in the `wall_ns` of other parts. */
struct profile_slow_part {
    uint32_t call, context;
    int64_t wall_ns;
    const char *reason, *syscall, *object, *holder, *holder_activity; /* see struct profile_wait */
    int64_t wait_ns;
};

/* Waits in one context that were alike. profile/waits.h has the rows that views show. */
struct profile_wait {
    uint32_t context;
    const char *reason;          /* see wait_reason_name */
    const char *syscall;         /* or NULL, as are the next three */
    const char *object;          /* the lock, path, address or child */
    const char *holder;          /* the function that held the lock */
    const char *holder_activity; /* "running", "blocked", or its own wait's reason and object */
    int64_t wait_ns, waits;
    int64_t bytes;        /* that the calls which waited have moved */
    int64_t deadlock_tid; /* the next thread of the cycle, if it was deadlocked; or unknown */
    struct profile_histogram times;
};

/* The part of a managed function's exclusive CPU time that samples found at one source line. For a
 * built-in function, that is a line that called it. Several may name the same function and line. */
struct profile_line {
    uint32_t function;
    const char *source;
    int64_t line;
    int64_t samples, cpu_ns;
};

/* Something that the user should know about a run, such as what was not measured. */
struct profile_note {
    uint32_t run;
    const char *text;
};

typedef struct profile {
    GArray *runs, *processes, *threads, *modules, *functions, *contexts, *instructions, *notes;
    GArray *slow_calls, *slow_parts;
    GArray *waits;
    GArray *lines;
    struct listings *listings; /* code and source: see profile/listings.h. May be NULL */
    unsigned known_times;      /* TIME_BIT of each kind of time that was measured */
    GStringChunk *strings;
} profile_t;

#define profile_run_at(p, i)      (&g_array_index((p)->runs, struct profile_run, i))
#define profile_process_at(p, i)  (&g_array_index((p)->processes, struct profile_process, i))
#define profile_thread_at(p, i)   (&g_array_index((p)->threads, struct profile_thread, i))
#define profile_module_at(p, i)   (&g_array_index((p)->modules, struct profile_module, i))
#define profile_function_at(p, i) (&g_array_index((p)->functions, struct profile_function, i))
#define profile_context_at(p, i)  (&g_array_index((p)->contexts, struct profile_context, i))
#define profile_instruction_at(p, i)                                                               \
    (&g_array_index((p)->instructions, struct profile_instruction, i))
#define profile_wait_at(p, i)      (&g_array_index((p)->waits, struct profile_wait, i))
#define profile_slow_call_at(p, i) (&g_array_index((p)->slow_calls, struct profile_slow_call, i))
#define profile_slow_part_at(p, i) (&g_array_index((p)->slow_parts, struct profile_slow_part, i))
#define profile_line_at(p, i)      (&g_array_index((p)->lines, struct profile_line, i))
#define profile_note_at(p, i)      (&g_array_index((p)->notes, struct profile_note, i))

struct profile *profile_new(void);
/* A profile with all of another's items but its contexts, instructions and listings. It borrows the
 * other's strings, so it is freed first. */
struct profile *profile_new_like(const struct profile *other);
/* For such a profile. `contexts` has, for each of the other's, the one that has its waits now. */
void profile_copy_waits(struct profile *to, const struct profile *from, const uint32_t *contexts);
void profile_free(struct profile *profile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(profile_t, profile_free)

static inline uint32_t profile_run_of_thread(const struct profile *profile, uint32_t thread)
{
    return profile_process_at(profile, profile_thread_at(profile, thread)->process)->run;
}

static inline bool profile_knows_time(const struct profile *profile, enum time_kind kind)
{
    return profile->known_times & TIME_BIT(kind);
}

/* Whether it has contexts and none of them has a count, as after `record --sample`. */
static inline bool profile_is_only_sampled(const struct profile *profile)
{
    for (guint i = 0; i < profile->contexts->len; i++)
        if (profile_context_at(profile, i)->calls != PROFILE_UNKNOWN)
            return false;
    return profile->contexts->len;
}

/* Makes the given kinds of time (TIME_BIT) unknown, and sets them to 0 in every context. */
void profile_forget_times(struct profile *profile, unsigned kinds);

/* A copy that lasts as long as the profile. NULL stays NULL. */
const char *profile_intern(struct profile *profile, const char *text);
/* Adds a copy of the text to the notes of the first run. */
void profile_add_note(struct profile *profile, const char *text);

/* How many calls a function's histograms rest on. */
static inline int64_t profile_timed_calls(const struct profile_function *function)
{
    return function->timed_calls >= 0 ? MIN(function->timed_calls, function->inclusive.count)
                                      : function->inclusive.count;
}

void profile_histogram_clear(struct profile_histogram *histogram);
/* Adds `from` to `into`, exactly. */
void profile_histogram_add(struct profile_histogram *into, const struct profile_histogram *from);
/* The same, but faster, for a histogram whose buckets no other shares. */
void profile_histogram_absorb(struct profile_histogram *into, const struct profile_histogram *from);

/* "func", "gc", "obj-new" or "init". */
const char *profile_type_name(enum profile_type type);
/* The last part of a module's path. */
const char *profile_module_name(const struct profile_module *module);
