/*
 * What the agent offers a runtime adapter.
 *
 * An adapter is a shared library that needs only libc. When the program reaches one of its
 * runtime's trigger functions (see runtimes/runtime.h), the agent loads it with the program's own
 * dlopen and calls its calltime_adapter_start. Every function here acts on the calling thread,
 * takes no lock, and stays valid across fork.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "segment/event_code.h"
#include "segment/hooks.h"
#include "segment/lines.h"
#include "segment/paces.h"

enum definition_type {
    DEFINITION_FUNC,
    DEFINITION_GC,
    DEFINITION_OBJ_NEW,
};

struct definition_request {
    enum definition_type type;
    const char *module; /* source file or package */
    const char *name;   /* definitions with the same type, module, name and line become one row */
    const char *source; /* path of the source file, or NULL */
    uint32_t line;
    bool always_timed;   /* never stop reading the clock on it */
    const char *refusal; /* if set, it is only listed as not measured, for this reason */
    /* What the runtime spends on the two events of one call outside the agent, in picoseconds:
     * between the events, and around them. It is taken out of the callee's and the caller's time.
     * It is stated at a pace of PACE_ONE. */
    uint32_t callee_cost_ps;
    uint32_t caller_cost_ps;
    uint32_t unseen_cost_ps; /* the part of those two that is outside the code of describe_events */
};

/* The latency that a suspended generator has gathered. The adapter keeps it until the resume. */
struct call_progress {
    uint64_t inclusive_ns;
    uint64_t exclusive_ns;
    bool partial;             /* some stretch was not timed, or its start was not seen */
    uint32_t weight;          /* the calls that it stands for */
    uint64_t suspended_ns;    /* up to its last resume */
    uint64_t suspended_at_ns; /* 0 if it is not timed; the adapter need then keep nothing */
    bool may_skip;            /* the adapter may leave some stretches of this timed call untimed */
    bool skips;               /* in a resume: this is one of those. See managed.c for a long one */
};

enum adapter_option {
    ADAPTER_ALLOCATIONS = 1,  /* --allocations */
    ADAPTER_NO_C_METHODS = 2, /* --no-c-methods */
    ADAPTER_ATTACHED = 4,     /* the program was already running */
    ADAPTER_SCRIPT = 8,       /* a D script runs: fire its probes, and do not call enter or leave */
    ADAPTER_NATIVE = 16,      /* --native */
    ADAPTER_OPERATORS = 32,   /* --operators */
};

struct thread;

struct agent_api {
    uint32_t options; /* a set of enum adapter_option */

    /* Returns the function's number, or 0 if --only or --skip leaves it out or it was refused.
     * Call it once for each method: each call takes shared memory. */
    uint32_t (*define)(const struct definition_request *request);
    /* A sentence for the summary and the profile. */
    void (*note)(const char *text);

    /* Function 0 is ignored. leave closes the innermost open call of the function with all calls
     * above it, and does nothing if there is none. */
    void (*enter)(uint32_t function);
    void (*leave)(uint32_t function);
    /* Closes the calls above the innermost open call of the function: it has caught an exception.
     */
    void (*unwind_to)(uint32_t function);
    /* leave and enter for a call that goes on: resume counts no call. With NULL progress, resume
     * opens a call that was running before the attach. */
    void (*suspend)(uint32_t function, struct call_progress *progress);
    void (*resume)(uint32_t function, const struct call_progress *progress);

    /* As enter, but only below a call whose start was seen. Returns whether there was one. */
    bool (*enter_nested)(uint32_t function);
    /* How many calls are open on the thread. */
    uint32_t (*open_calls)(void);
    /* After an attach, the calls that another thread is in, outermost first. They get its time
     * until its first event, and count as partial; it should then resume them itself. */
    void (*report_running)(int32_t tid, const uint32_t *functions, uint32_t count);

    /* Gives a thread of this process the name that it has in its language. 0 is the caller. */
    void (*name_thread)(int32_t tid, const char *name);
    /* For time per line: see segment/lines.h. One thread at a time may describe code. */
    void (*show_frames)(int32_t tid, const struct interpreter_frames *frames);
    void (*describe_code)(uint64_t address, const struct code_line *lines, uint32_t count);
    void (*describe_events)(const struct event_code *code);

    /* Parks the thread's open calls under the key `from`, and takes up those parked under `to`, by
     * any thread; none if the key is new. Keys are nonzero. With `from` 0 the calls are closed. */
    void (*switch_stack)(uint64_t from, uint64_t to);
    /* Forgets what is parked under a key. */
    void (*drop_stack)(uint64_t key);

    /* Time between the two is calltime's own, and native calls there are not counted. They nest. */
    void (*begin_own_work)(void);
    void (*end_own_work)(void);

    /* Between the two, one thread has stopped all others for `function`, a collection. Each thread
     * that was running a method has the pause taken out of that method's time. */
    void (*begin_world_stop)(uint32_t function);
    void (*end_world_stop)(uint32_t function);

    /* How long work takes just now, where PACE_ONE is the usual. It takes half a microsecond. */
    uint32_t (*pace)(void);

    /* Names the lock that the innermost call waits for from now on, until NULL is given. */
    void (*await_lock)(const char *name);
    /* A thread is in a deadlock, and waits for the lock of this name, which another thread owns. */
    void (*report_deadlock)(int32_t tid, int32_t owner, const char *lock);

    /* For an adapter that counts untimed calls by itself, as a stub does: the thread's record, or
     * NULL if every call must reach the agent. A detach waits while the segment is held. */
    struct thread *(*thread_record)(void);
    void (*hold_segment)(bool is_held);

    /* True once calltime has detached or died. The adapter should then remove its hooks. */
    bool (*finished)(void);

    /* D scripts: see segment/script_probes.h. */
    const struct script_api *script;
};

/*
 * `trigger` indexes the runtime's triggers, and `registers` holds that function's arguments, which
 * may be changed. A runtime with no `request_attach` may also be started after an attach from
 * anywhere in the interpreter or a blocking system call, with NULL registers. Returns false to be
 * called again at the next trigger.
 */
typedef bool adapter_start(const struct agent_api *agent, unsigned trigger,
                           struct registers *registers);
