/*
 * Reads the frames of a language's runtime from outside its process.
 *
 * An interpreter keeps its frames in the heap, so `read_frames` needs the thread to stand still. A
 * JIT compiler keeps them on the machine stack, so `step` can work on a sample's copy, later.
 * An implementation puts a struct reader first in its own struct, and has one of the two.
 */
#pragma once

#include "stacks/core/cursor.h"
#include "stacks/core/functions.h"
#include "symbols/binary.h"

struct reader_thread {
    pid_t own_id;   /* in the process's namespace */
    uint64_t state; /* the reader's: where it found the runtime's record of the thread */
    uint64_t misses;
};

struct reader {
    /* Appends struct named_frame, innermost first. The view has the thread's stack pointer. */
    void (*read_frames)(struct reader *reader, struct view *view, struct reader_thread *thread,
                        GArray *frames);
    /* The native function, each call of which runs frames up to one that `is_entry`. */
    const char *const *interpreters;

    /* Is offered each frame that has no unwind table. If that is one of the runtime's, it appends
     * the functions that it stands for, sets `outcome` and returns true. */
    bool (*step)(struct reader *reader, struct cursor *cursor, GArray *frames, enum step *outcome);
    /* Its innermost native frames are shown even without --native. */
    bool shows_own_work;

    void (*close)(struct reader *reader);
};

/* A file in a process. */
struct reader_module {
    struct binary *binary;
    uint64_t bias;
    struct function_table *functions;
};

static inline uint64_t reader_symbol(const struct reader_module *module, const char *name)
{
    uint64_t address = binary_export(module->binary, name);
    return address ? address + module->bias : 0;
}

/* For a search that is too slow to repeat at every sample, as for a thread that is not the
 * runtime's.
 */
static inline bool reader_should_search(struct reader_thread *thread)
{
    thread->misses++;
    return thread->misses < 64 || thread->misses % 16 == 0;
}

/* The address of a method may be used again, but to check that costs a system call for each frame
 * while the thread stands still. One that has passed many checks is rarely freed, so it gets few.
 */
static inline bool reader_skips_check(unsigned *uses)
{
    return ++*uses > 32 && *uses % 16;
}

struct reader_kind {
    const char *name, *title; /* "python", "Python" */
    const char *symbol;       /* a function that only the runtime's own file exports */
    const char *versions;     /* those that can be read, for the user */
    /* NULL if this version cannot be read. The runtime may not have started yet. */
    struct reader *(*open)(const struct reader_module *module);
};

extern const struct reader_kind reader_python, reader_ruby, reader_java, reader_node;
