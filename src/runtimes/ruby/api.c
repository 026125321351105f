#include "runtimes/ruby/api.h"

#include <stdio.h>

#include "runtimes/imports.h"

struct ruby_api rb;

/* Takes the newest version that is not newer than this one. Returns false if there is none. */
static bool find_version(const int *number)
{
    static const struct ruby_version versions[] = RUBY_VERSIONS;
    for (size_t i = sizeof versions / sizeof *versions; i-- > 0;) {
        rb.version = versions[i];
        if (!ruby_is_at_least(number[0], number[1] + 1)) {
            rb.is_newer = !ruby_is_at_least(number[0], number[1]);
            return true;
        }
    }
    return false;
}

bool ruby_api_load(char *problem, size_t size)
{
#define RUBY_IMPORT(result, name, parameters) {"rb_" #name, &rb.name},
    static const struct import imports[] = {{"ruby_native_thread_p", &rb.native_thread_p},
                                            {"rb_cClass", &rb.class_class},
                                            {"rb_cRactor", &rb.ractor_class},
                                            RUBY_FUNCTIONS(RUBY_IMPORT)};

    static bool loaded;
    if (loaded)
        return true;
    void *module = imports_find_module("ruby_api_version");
    if (!module) {
        snprintf(problem, size, "Ruby's methods were not measured: it does not tell its version.");
        return false;
    }
    const int *number = imports_optional(module, "ruby_api_version");
    if (!find_version(number)) {
        snprintf(problem, size,
                 "Ruby %d.%d is not supported, so its methods were not measured. "
                 "calltime supports Ruby " RUBY_VERSION_RANGE ".",
                 number[0], number[1]);
        return false;
    }
    const char *missing = imports_resolve(module, imports, sizeof imports / sizeof *imports);
    if (missing) {
        snprintf(problem, size, "Ruby's methods were not measured: this build lacks %s.", missing);
        return false;
    }
    rb.class_attached_object = imports_optional(module, "rb_class_attached_object");
    rb.postponed_job_register_one = imports_optional(module, "rb_postponed_job_register_one");
    rb.iseqw_to_iseq = imports_optional(module, "rb_iseqw_to_iseq");
    rb.iseq_trace_set_all = imports_optional(module, "rb_iseq_trace_set_all");
    rb.iseq_event_flags = imports_optional(module, "rb_iseq_event_flags");
    return loaded = true;
}

ruby_value ruby_protect(ruby_value (*function)(ruby_value), ruby_value argument)
{
    struct ruby_context *context = ruby_context_of(rb.thread_current());
    uint32_t mask = context->interrupt_mask;
    context->interrupt_mask = UINT32_MAX;

    int failed = 0;
    ruby_value earlier = rb.errinfo();
    ruby_value result = rb.protect(function, argument, &failed);
    if (failed)
        rb.set_errinfo(ruby_class_of(earlier) ? earlier : rb.version.nil);
    context->interrupt_mask = mask;
    return result;
}
