/* The part of Ruby's C interface that the adapter uses, found in the running process. */
#pragma once

#include <stdbool.h>

#include "runtimes/ruby/layout.h"

typedef void ruby_hook(ruby_value data, struct ruby_trace *trace);

/* X(result, name without rb_, parameters) */
#define RUBY_FUNCTIONS(X)                                                                          \
    X(ruby_value, ary_entry, (ruby_value, long))                                                   \
    X(ruby_value, fiber_current, (void))                                                           \
    X(ruby_value, obj_id, (ruby_value))                                                            \
    X(ruby_id, sym2id, (ruby_value))                                                               \
    X(ruby_value, thread_current, (void))                                                          \
    X(ruby_value, tracearg_defined_class, (struct ruby_trace *))                                   \
    X(uint32_t, tracearg_event_flag, (struct ruby_trace *))                                        \
    X(void, add_event_hook2, (ruby_hook *, uint32_t, ruby_value, int))                             \
    X(ruby_value, attr_get, (ruby_value, ruby_id))                                                 \
    X(ruby_id, check_id_cstr, (const char *, long, const void *))                                  \
    X(const void *, usascii_encoding, (void))                                                      \
    X(ruby_value, class_real, (ruby_value))                                                        \
    X(ruby_value, errinfo, (void))                                                                 \
    X(ruby_value, path2class, (const char *))                                                      \
    X(ruby_value, str_new_cstr, (const char *))                                                    \
    X(void *, ractor_local_storage_ptr, (void *))                                                  \
    X(void *, ractor_local_storage_ptr_newkey, (const void *))                                     \
    X(void, ractor_local_storage_ptr_set, (void *, void *))                                        \
    X(int, frame_method_id_and_class, (ruby_id *, ruby_value *))                                   \
    X(ruby_value, funcallv, (ruby_value, ruby_id, int, const ruby_value *))                        \
    X(const char *, id2name, (ruby_id))                                                            \
    X(ruby_id, intern, (const char *))                                                             \
    X(ruby_value, mod_name, (ruby_value))                                                          \
    X(ruby_value, profile_frame_absolute_path, (ruby_value))                                       \
    X(ruby_value, profile_frame_first_lineno, (ruby_value))                                        \
    X(ruby_value, profile_frame_path, (ruby_value))                                                \
    X(int, profile_frames, (int, int, ruby_value *, int *))                                        \
    X(ruby_value, protect, (ruby_value(*)(ruby_value), ruby_value, int *))                         \
    X(int, remove_event_hook, (ruby_hook *))                                                       \
    X(void, set_end_proc, (void (*)(ruby_value), ruby_value))                                      \
    X(void, set_errinfo, (ruby_value))                                                             \
    X(const char *, sourcefile, (void))                                                            \
    X(char *, string_value_cstr, (volatile ruby_value *))                                          \
    X(char *, string_value_ptr, (volatile ruby_value *))                                           \
    X(ruby_value, fiber_scheduler_current, (void))                                                 \
    X(ruby_value, tracearg_lineno, (struct ruby_trace *))                                          \
    X(ruby_value, tracearg_method_id, (struct ruby_trace *))

struct ruby_api {
/* NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator */
#define RUBY_FUNCTION_POINTER(result, name, parameters) result(*name) parameters;
    RUBY_FUNCTIONS(RUBY_FUNCTION_POINTER)
#undef RUBY_FUNCTION_POINTER
    int (*native_thread_p)(void);
    int (*postponed_job_register_one)(unsigned, void (*)(void *), void *); /* due to be removed */
    ruby_value (*class_attached_object)(ruby_value);                       /* NULL in 3.1 */
    /* Ruby exports these three, but does not promise to. */
    const struct ruby_iseq *(*iseqw_to_iseq)(ruby_value);
    void (*iseq_trace_set_all)(uint32_t);
    const void *iseq_event_flags; /* only its address is of use */
    const ruby_value *class_class, *ractor_class;
    struct ruby_version version;
    bool is_newer; /* than layout.h, whose structures must then not be used */
};

extern struct ruby_api rb;

/* Fills in `rb`. On failure it says why in `problem`. */
bool ruby_api_load(char *problem, size_t size);

/* Runs Ruby code on one of the program's threads. Its exceptions are discarded, so signals,
 * timeouts and other threads have to wait until it is done. */
ruby_value ruby_protect(ruby_value (*function)(ruby_value), ruby_value argument);

static inline bool ruby_is_at_least(int major, int minor)
{
    return rb.version.major > major || (rb.version.major == major && rb.version.minor >= minor);
}

static inline void ruby_hook_add(ruby_hook *hook, uint32_t events, ruby_value data)
{
    if (events)
        rb.add_event_hook2(hook, events, data, HOOK_FLAG_SAFE | HOOK_FLAG_RAW_ARGUMENT);
}

/* 0 for nil, a small integer and the like. */
static inline unsigned ruby_type(ruby_value value)
{
    bool immediate = value & VALUE_IMMEDIATE_MASK || !value || value == rb.version.nil;
    return immediate ? 0 : ((const struct ruby_object *)value)->flags & TYPE_MASK;
}

/* 0 for an object that is hidden from Ruby code. The result may be a singleton class. */
static inline ruby_value ruby_class_of(ruby_value object)
{
    unsigned type = ruby_type(object);
    return type && type < TYPE_FIRST_INTERNAL ? ((const struct ruby_object *)object)->klass : 0;
}

static inline intptr_t ruby_small_integer(ruby_value value)
{
    return value & 1 ? (intptr_t)value >> 1 : 0;
}

static inline const struct ruby_thread *ruby_thread_of(ruby_value thread)
{
    return ((const struct ruby_data *)thread)->data;
}

/* That of the fiber which the thread is running. */
static inline struct ruby_context *ruby_context_of(ruby_value thread)
{
    return ruby_thread_of(thread)->pointers[rb.version.context_pointer];
}

static inline uintptr_t ruby_outermost_frame(const struct ruby_context *context)
{
    return (uintptr_t)(context->vm_stack + context->vm_stack_size) - rb.version.frame_size;
}

static inline uint32_t ruby_frame_kind(const struct ruby_frame *frame)
{
    return *frame->ep & FRAME_KIND_MASK;
}

/* In the frame of a method: its method entry, or an object of that one frame which leads to it. */
static inline ruby_value ruby_frame_entry(const struct ruby_frame *frame)
{
    return (ruby_value)((const struct ruby_environment *)(frame->ep + 1))[-1].method_entry;
}
