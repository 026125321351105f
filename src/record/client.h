/* How a command that needs more than a profile, such as dtrace or flow, takes part in a recording.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "patch/plan.h"
#include "segment/segment.h"

/* A module that is about to be patched in one process. */
struct client_module {
    pid_t pid;
    struct binary *binary;
    uint64_t bias;
    bool is_executable;
    const struct plan *plan;     /* NULL until choose_functions */
    const void *observer_memory; /* of its program */
    uint32_t first_function;     /* plan index + this = the serial number that the agent reports */
};

/* A program that was executed or attached to. Its forked children share its observer memory. */
struct client_exec {
    pid_t pid;
    const char *runtime;
    /* It stays mapped until the recording is freed, and the program can scribble on it. */
    void *observer_memory;
    /* The file that holds that memory, and where. It is open only during the call. */
    int fd;
    uint64_t offset;
};

struct client_probe {
    uint64_t address; /* in the file */
    uint64_t
        semaphore; /* in the file, or 0: a 16-bit counter to raise while the probe is in place */
    uint32_t argument; /* below 2^30; handed to the agent's observer */
};

/* A call that has lasted long, and that the observer has not been told of. */
struct client_open_call {
    int32_t pid, tid;
    uint32_t function, depth;
    uint64_t timestamp_ns;   /* when it began, */
    int64_t wall_ns, cpu_ns; /* and the thread's clocks then */
};

/* Any callback may be NULL. They run on several threads, but one at a time. */
struct record_client {
    void *self;
    const char *observer; /* its name: see agent/observer.h */
    bool wants_registers; /* at each entry and return */
    bool wants_ticks;
    bool wants_syscalls; /* the observer sees every system call */
    bool owns_program; /* a signal that would end calltime ends the recording, and so the program */
    bool wants_no_adapter;    /* a runtime is treated as any native program */
    unsigned adapter_options; /* a set of enum adapter_option */
    bool untimed; /* the observer needs no CPU time, so the agent reads no clock for calls */
    uint64_t min_call_ns; /* if it is not 0, the observer gets `announce` in place of each call */
    size_t observer_memory_size; /* zeroed shared memory for the observer; only what is touched
                                    costs */

    /* The program has not run yet. */
    void (*exec_started)(void *self, const struct client_exec *exec);
    /* Appends struct client_probe. */
    void (*choose_probes)(void *self, const struct client_module *module, GArray *probes);
    /* Sets an enum plan_use for each function, in place of --only and --skip. */
    void (*choose_functions)(void *self, const struct client_module *module, uint8_t *uses);
    /* The program's libraries are patched and no initializer has run. False ends the recording. */
    bool (*exec_ready)(void *self, pid_t pid);
    /* Called every few milliseconds, and once after the program's end. False ends the recording: a
     * program that calltime started is killed, and one that it attached to is let go. */
    bool (*poll)(void *self);
};
