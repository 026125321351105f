/*
 * Turns a sample's registers and stack into a list of named frames, from outside the process.
 *
 * core/ has the vocabulary. native/ unwinds machine code, by .eh_frame or Go's tables, and names
 * it. runtimes/ reads the frames of Python, Ruby, Java and Node. All functions here must be called
 * from one thread at a time, except stacks_capture.
 */
#pragma once

#include "arch/frame_registers.h"
#include "process/procfs.h"
#include "stacks/core/functions.h"

enum stacks_flags {
    STACKS_NATIVE = 1, /* a runtime's frames are joined by those of native extensions */
    /* A walk does not wait for a file's symbols, and may leave frames to stacks_name_frames. */
    STACKS_NAMES_LATER = 2
};

/* What the processes of a recording share. The functions in frames last as long as it does. */
struct stacks *stacks_new(enum stacks_flags flags);
void stacks_free(struct stacks *stacks);
/* A function that stands for something else than code, like "<unknown code>". */
const struct stack_function *stacks_placeholder(struct stacks *stacks, const char *name);

/* One program in one process. It does not outlast an exec. */
struct stacks_program *stacks_program_new(struct stacks *stacks, pid_t pid);
void stacks_program_free(struct stacks_program *program);
/* Reads its mappings, through any thread that is alive. False if it has gone or executed another.
 */
bool stacks_program_refresh(struct stacks_program *program, pid_t tid);
/* The other way to know its mappings: from its parent's at a fork, and then one by one. */
void stacks_program_inherit(struct stacks_program *program, const struct stacks_program *parent);
void stacks_program_add_code(struct stacks_program *program, pid_t tid, const struct vma *vma);
/* Whether it is known to have code at the address. */
bool stacks_program_has_code(const struct stacks_program *program, uint64_t address);
/* "native", "python", "ruby", "java" or "node". */
const char *stacks_program_runtime(const struct stacks_program *program);
/* A sentence for the user if it has a runtime whose frames cannot be read, or NULL. */
const char *stacks_program_shortfall(const struct stacks_program *program);

/* Whether the program's frames can be read only while a thread stands still. */
bool stacks_needs_capture(const struct stacks_program *program);
/* Reads those frames of a thread that is stopped or blocked. The result is for stacks_sample, and
 * is 0 if there are none. This is quick, and may be called from any thread. */
uint64_t stacks_capture(struct stacks_program *program, pid_t tid, uint64_t sp);
void stacks_forget_thread(struct stacks_program *program, pid_t tid);

struct stacks_sample {
    pid_t tid;
    /* Only the stack pointer and the pc must be known. */
    const struct frame_registers *registers;
    const uint8_t *stack; /* a copy, from the stack pointer up */
    size_t stack_bytes;
    uint64_t captured;
    uint64_t time_ns; /* on CLOCK_MONOTONIC; 0 if the thread has not run since */
};

/* Sets `frames`, of struct named_frame, innermost first; there is always at least one. Returns
 * whether they reach the thread's start. */
bool stacks_walk(struct stacks_program *program, const struct stacks_sample *sample,
                 GArray *frames);
/* Replaces the functions that are `unread`, and waits for the symbols if need be. */
void stacks_name_frames(GArray *frames);
/* Whether that would not wait. */
bool stacks_can_name_frames(const GArray *frames);
