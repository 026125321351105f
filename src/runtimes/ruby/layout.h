/*
 * What the adapter knows of Ruby's constants and structures, in place of Ruby's headers.
 * tests/programs/ruby/layout.c compares it with those.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef uintptr_t ruby_value;
typedef uintptr_t ruby_id;

struct ruby_version {
    int major, minor;
    ruby_value nil;
    size_t frame_size;
    uint32_t rescue_event;       /* 0 if there is none */
    unsigned context_pointer;    /* its index in ruby_thread.pointers */
    size_t traced_events_offset; /* of aux.exec.global_trace_events in rb_iseq_t */
};

#define RUBY_VERSION_RANGE "3.1 to 4.0"
// clang-format off
#define RUBY_VERSIONS {                                                                            \
    {3, 1, 8, 64, 0, 1, 32},                                                                           \
    {3, 2, 4, 64, 0, 2, 32},                                                                           \
    {3, 3, 4, 56, 0x4000, 2, 32},                                                                      \
    {3, 4, 4, 56, 0x4000, 2, 32},                                                                      \
    {4, 0, 4, 56, 0x4000, 2, 28},                                                                      \
}
// clang-format on

/* The rest is the same in all those versions. */

enum ruby_event {
    ON_LINE = 0x1,
    ON_CALL = 0x8,
    ON_RETURN = 0x10,
    ON_C_CALL = 0x20,
    ON_C_RETURN = 0x40,
    ON_RAISE = 0x80,
    ON_THREAD_BEGIN = 0x400,
    ON_THREAD_END = 0x800,
    ON_FIBER_SWITCH = 0x1000,
    /* These are internal: they need a hook of their own, which must not allocate. */
    ON_NEW_OBJECT = 0x100000,
    ON_FREE_OBJECT = 0x200000,
    ON_GC_START = 0x400000,
    ON_GC_END_MARK = 0x800000,
    ON_GC_END_SWEEP = 0x1000000,
    ON_GC_ENTER = 0x2000000,
    ON_GC_EXIT = 0x4000000,
};

enum {
    HOOK_FLAG_SAFE = 1,
    HOOK_FLAG_DELETED = 2,
    HOOK_FLAG_RAW_ARGUMENT = 4
};
enum {
    VALUE_TRUE = 0x14,
    VALUE_IMMEDIATE_MASK = 7
};
enum {
    TYPE_OBJECT = 1,
    TYPE_CLASS = 2,
    TYPE_MODULE = 3,
    TYPE_FIRST_INTERNAL = 0x1a,
    TYPE_MASK = 0x1f
};

/* In the first word of a frame's environment. */
enum {
    FRAME_KIND_MASK = 0x7fff0001,
    FRAME_METHOD = 0x11110001,
    FRAME_C_METHOD = 0x55550001,
    FRAME_RESCUE = 0x78880001,
    FRAME_DEFINED_METHOD = 0x40, /* a block that define_method made a method */
};

enum {
    MAIN_RACTOR_ID = 1
};

/* How struct RBasic, rb_control_frame_t and rb_execution_context_t begin. */
struct ruby_object {
    ruby_value flags;
    ruby_value klass;
};

struct ruby_frame {
    uintptr_t *pc;
    const void *sp;
    ruby_value iseq;
    ruby_value self;
    const ruby_value *ep;
};

/* How rb_iseq_t and its body begin. */
struct ruby_iseq {
    ruby_value unused[2];
    const struct ruby_iseq_body *body;
};

struct ruby_iseq_body {
    uint32_t type, size;
    const uintptr_t *words; /* instructions and their operands */
};

/* There is one for each fiber. Its frames grow down from the end of its stack. */
struct ruby_context {
    const ruby_value *vm_stack;
    size_t vm_stack_size;
    const void *cfp, *tag;
    uint32_t interrupt_flag, interrupt_mask;
};

/* rb_trace_arg_t. `id` and `klass` are 0 where the frame tells them. */
struct ruby_trace {
    uint32_t event;
    struct ruby_context *ec;
    const struct ruby_frame *cfp;
    ruby_value self;
    ruby_id id, called_id;
    ruby_value klass;
    ruby_value data;
    int klass_solved, lineno;
    ruby_value path;
};

/* The three words of a frame's environment that end at its `ep`. */
struct ruby_environment {
    const struct ruby_method_entry *method_entry; /* in the frame of a C method */
    ruby_value unused, flags;
};

/* How the following begin: rb_callable_method_entry_t, the rb_method_definition_t of a C method,
 * struct RTypedData, rb_thread_t and rb_ractor_t. */
struct ruby_method_entry {
    ruby_value unused[2];
    const struct ruby_c_definition *definition;
};

struct ruby_c_definition {
    uint64_t unused_1;
    const void *function, *unused_2;
    int arity;
};

struct ruby_data {
    ruby_value unused[4];
    void *data;
};

struct ruby_thread {
    const void *unused[3];
    struct ruby_ractor_header *ractor;
    void *pointers[3];
};

struct ruby_ractor_header {
    ruby_value self;
    uint32_t id;
    const struct ruby_event_hook *hooks;
    uint32_t hooked_events; /* used up to 3.4 */
};

/* How rb_event_hook_t begins. It is private to vm_trace.c. */
struct ruby_event_hook {
    uint32_t flags, events;
    const void *unused[2];
    const struct ruby_event_hook *next;
};

/* struct rb_ractor_local_storage_type */
struct ruby_storage_type {
    void (*mark)(void *value), (*free)(void *value);
};
