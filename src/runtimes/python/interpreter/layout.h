/*
 * What the adapter knows of CPython's constants and structures, in place of its headers.
 * tests/programs/python/layout.c compares it with those.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Offsets, each given for the versions in which the adapter uses it. A version that is newer than
 * the table has none, and the adapter does without. */
struct python_version {
    int minor;
    /* In PyThreadState. From 3.10 to 3.12, use_tracing and current_frame lie behind cframe. */
    uint16_t c_profilefunc, c_tracefunc, c_profileobj, cframe, use_tracing, current_frame;
    uint16_t thread_id, context_ver;
    /* 3.11 counts the levels of recursion that are left, and earlier versions those in use. */
    uint16_t recursion_count, recursion_limit, recursion_headroom;
    uint8_t tracing_on; /* the value of use_tracing */
    /* In PyFrameObject. In 3.11, f_code and prev_instr lie behind f_frame. */
    uint16_t f_frame, f_code, prev_instr, f_lasti, f_stacktop, f_state;
};

#define PYTHON_OLDEST_VERSION 9
#define PYTHON_NEWEST_VERSION 15
// clang-format off
#define PYTHON_VERSIONS {                                                                          \
    {9, .c_profilefunc = 56, .c_tracefunc = 64, .c_profileobj = 72, .use_tracing = 48,             \
        .thread_id = 176, .context_ver = 248,                                                      \
        .recursion_count = 32, .recursion_headroom = 36,                                           \
        .tracing_on = 1, .f_code = 32, .f_lasti = 104, .f_stacktop = 72},                          \
    {10, .c_profilefunc = 56, .c_tracefunc = 64, .c_profileobj = 72, .cframe = 48,                 \
        .thread_id = 176, .context_ver = 248,                                                      \
        .recursion_count = 32, .recursion_headroom = 36,                                           \
        .tracing_on = 1, .f_code = 32, .f_lasti = 96, .f_state = 108},                             \
    {11, .c_profilefunc = 64, .c_tracefunc = 72, .c_profileobj = 80, .cframe = 56,                 \
        .thread_id = 152, .context_ver = 232,                                                      \
        .recursion_count = 32, .recursion_limit = 36, .recursion_headroom = 40,                    \
        .current_frame = 8, .tracing_on = 255, .f_frame = 24, .f_code = 32, .prev_instr = 56},    \
    {12, .c_profilefunc = 64, .c_profileobj = 80, .cframe = 56,                                    \
        .thread_id = 136, .context_ver = 216},                                                     \
    {13, .c_profilefunc = 80, .c_profileobj = 96, .current_frame = 72,                             \
        .thread_id = 152, .context_ver = 216},                                                     \
    {14, .c_profilefunc = 80, .c_profileobj = 96, .current_frame = 72,                             \
        .thread_id = 152, .context_ver = 216},                                                     \
    {15, .c_profilefunc = 104, .c_profileobj = 120, .current_frame = 72,                           \
        .thread_id = 176, .context_ver = 240},                                                     \
}
// clang-format on

/* The rest is the same in all the versions that have it. */

enum trace_event {
    TRACE_CALL = 0,
    TRACE_LINE = 2,
    TRACE_RETURN = 3,
    TRACE_C_CALL = 4,
    TRACE_C_EXCEPTION = 5,
    TRACE_C_RETURN = 6,
};

enum {
    CODE_OPTIMIZED = 0x1,                /* a function, as opposed to a module or a class body */
    CODE_SUSPENDS = 0x20 | 0x80 | 0x200, /* a generator, a coroutine, an asynchronous generator */
};

enum {
    FRAME_STATE_SUSPENDED = -1
}; /* 3.10 */
enum {
    OPCODE_RETURN_GENERATOR = 75,
    OPCODE_YIELD_VALUE = 86,
    OPCODE_RESUME_QUICK = 150,
    OPCODE_RESUME = 151
}; /* 3.11 */
enum {
    FRAME_OWNER = 69, /* in an interpreter's frame, as is the next */
    FRAME_LOCALS = 72,
    FRAME_OF_GENERATOR = 1,
    FUNCTION_VERSION = 128, /* in a function */
};                          /* 3.11 */
enum {
    THREAD_FRAME = 24,      /* up to 3.10, in PyThreadState */
    FRAME_INSTRUCTION = 56, /* from 3.11, in an interpreter's frame */
};
enum {
    METHOD_SIMPLE_CONVENTIONS = 0xf,
    METHOD_COEXIST = 0x40,
    METHOD_FASTCALL = 0x80,
    METHOD_TAKES_CLASS = 0x200,
};
enum {
    TYPE_ON_HEAP = 1 << 9
};
enum {
    SLOT_ALLOCATE = 47,
    SLOT_DESTROY = 52,
    SLOT_INITIALIZE = 60,
    SLOT_METHODS = 64,
    SLOT_MEMBERS = 72,
};
enum {
    FILE_INPUT = 257
};

struct py_thread; /* PyThreadState */

/*
 * A PyObject's header differs from one kind of build to another, but always ends with the object's
 * type. The structures of objects below describe what follows the header: see PYTHON_BODY. Arrays
 * named `unused` stand for fields that are never read.
 */
struct py_object;

/* How the header of the free-threaded build begins. The others have one count, just before the
 * type. */
struct py_free_threaded_header {
    uintptr_t owner;
    uint8_t unused[4];
    uint32_t local_references;
    intptr_t shared_references; /* shifted left past two bits of state */
};

struct py_method_definition {
    const char *name;
    void *function;
    int flags;
    const char *doc;
};

struct py_member_definition {
    const char *name;
    int type;
    intptr_t offset;
    int flags;
    const char *doc;
};

struct py_type {
    void *unused_1[1];
    const char *name;
    void *unused_2[2];
    void (*destroy)(struct py_object *object);
    void *unused_3[9];
    struct py_object *(*call)(struct py_object *, struct py_object *, struct py_object *);
    void *unused_4[12];
    const struct py_method_definition *methods;
    const struct py_member_definition *members;
    void *unused_5[1];
    struct py_object *base, *dict;
    struct py_object *(*bind)(struct py_object *, struct py_object *, struct py_object *);
    void *unused_6[2];
    int (*initialize)(struct py_object *object, struct py_object *arguments,
                      struct py_object *keywords);
    struct py_object *(*allocate)(struct py_object *type, intptr_t items);
    void *unused_7[4];
    struct py_object *mro;
};

typedef struct py_object *py_vectorcall(struct py_object *callable,
                                        struct py_object *const *arguments, size_t count,
                                        struct py_object *names);

struct py_c_function {
    const struct py_method_definition *definition;
    struct py_object *self, *module;
    void *unused[1];
    py_vectorcall *vectorcall;
};

struct py_method_descriptor {
    struct py_object *owner;
    void *unused[2];
    const struct py_method_definition *definition;
    py_vectorcall *vectorcall;
};

struct py_slot_wrapper {
    void *unused[4];
    void *function;
};

struct py_bound_method {
    struct py_object *function;
};

struct py_arena_allocator {
    void *context;
    void *(*allocate)(void *context, size_t size);
    void (*free)(void *context, void *address, size_t size);
};
