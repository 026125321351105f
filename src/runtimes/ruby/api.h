/* The part of Ruby's C interface that the adapter uses, found in the running process. */
#pragma once

#include <stdbool.h>

#include "runtimes/ruby/layout.h"

typedef void ruby_hook(ruby_value data, struct ruby_trace *trace);

/* X(result, name without rb_, parameters) */
#define RUBY_FUNCTIONS(X)                                                                          \
    X(void, add_event_hook2, (ruby_hook *, uint32_t, ruby_value, int))                             \
    X(ruby_value, attr_get, (ruby_value, ruby_id))                                                 \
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
    X(int, postponed_job_register_one, (unsigned, void (*)(void *), void *))                       \
    X(ruby_value, profile_frame_absolute_path, (ruby_value))                                       \
    X(ruby_value, profile_frame_first_lineno, (ruby_value))                                        \
    X(ruby_value, profile_frame_path, (ruby_value))                                                \
    X(int, profile_frames, (int, int, ruby_value *, int *))                                        \
    X(ruby_value, protect, (ruby_value(*)(ruby_value), ruby_value, int *))                         \
    X(int, remove_event_hook, (ruby_hook *))                                                       \
    X(void, set_end_proc, (void (*)(ruby_value), ruby_value))                                      \
    X(void, set_errinfo, (ruby_value))                                                             \
    X(const char *, sourcefile, (void))                                                            \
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
    ruby_value (*class_attached_object)(ruby_value); /* NULL in 3.1 */
    const ruby_value *class_class;
    struct ruby_version version;
};

extern struct ruby_api rb;

/* Fills in `rb`. On failure it says why in `problem`. */
bool ruby_api_load(char *problem, size_t size);

static inline void ruby_hook_add(ruby_hook *hook, uint32_t events)
{
    if (events)
        rb.add_event_hook2(hook, events, rb.version.nil, HOOK_FLAG_SAFE | HOOK_FLAG_RAW_ARGUMENT);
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
