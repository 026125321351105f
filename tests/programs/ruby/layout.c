/* Compares runtimes/ruby/layout.h with Ruby's headers. INTERNAL_HEADER names the one for MJIT, in
 * which versions up to 3.2 publish the structures of the virtual machine. */
#if defined INTERNAL_HEADER
#include INTERNAL_HEADER
#elif defined PUBLIC_HEADERS
#include <ruby.h>
#include <ruby/debug.h>
#endif

#include "runtimes/ruby/layout.h"

#define SAME(ours, theirs)              _Static_assert((uint64_t)(ours) == (uint64_t)(theirs), #theirs)
#define SAME_FIELD(ours, theirs, field) SAME(offsetof(ours, field), offsetof(theirs, field))

static int agrees(const struct ruby_version *version)
{
#if defined INTERNAL_HEADER
    SAME_FIELD(struct ruby_frame, rb_control_frame_t, iseq);
    SAME_FIELD(struct ruby_frame, rb_control_frame_t, ep);
    SAME_FIELD(struct ruby_context, rb_execution_context_t, vm_stack);
    SAME_FIELD(struct ruby_context, rb_execution_context_t, vm_stack_size);
    SAME_FIELD(struct ruby_context, rb_execution_context_t, interrupt_mask);
    SAME_FIELD(struct ruby_trace, struct rb_trace_arg_struct, ec);
    SAME_FIELD(struct ruby_trace, struct rb_trace_arg_struct, cfp);
    SAME_FIELD(struct ruby_trace, struct rb_trace_arg_struct, self);
    SAME_FIELD(struct ruby_trace, struct rb_trace_arg_struct, id);
    SAME_FIELD(struct ruby_trace, struct rb_trace_arg_struct, klass);
    SAME_FIELD(struct ruby_trace, struct rb_trace_arg_struct, data);
    SAME(sizeof(struct ruby_trace), sizeof(struct rb_trace_arg_struct));
    SAME(FRAME_KIND_MASK, VM_FRAME_MAGIC_MASK);
    SAME(FRAME_METHOD, VM_FRAME_MAGIC_METHOD);
    SAME(FRAME_C_METHOD, VM_FRAME_MAGIC_CFUNC);
    SAME(FRAME_RESCUE, VM_FRAME_MAGIC_RESCUE);
    SAME(FRAME_DEFINED_METHOD, VM_FRAME_FLAG_BMETHOD);
    SAME(offsetof(struct ruby_method_entry, definition), offsetof(rb_callable_method_entry_t, def));
    SAME(offsetof(struct ruby_c_definition, function),
         offsetof(rb_method_definition_t, body.cfunc.func));
    SAME(offsetof(struct ruby_c_definition, arity),
         offsetof(rb_method_definition_t, body.cfunc.argc));
    SAME(offsetof(struct ruby_ractor_header, hooked_events),
         offsetof(struct rb_ractor_pub, hooks.events));
    SAME_FIELD(struct ruby_ractor_header, struct rb_ractor_pub, id);
    SAME_FIELD(struct ruby_thread, rb_thread_t, ractor);
    SAME_FIELD(struct ruby_iseq, rb_iseq_t, body);
    SAME(offsetof(struct ruby_iseq_body, size), offsetof(struct rb_iseq_constant_body, iseq_size));
    SAME(offsetof(struct ruby_iseq_body, words),
         offsetof(struct rb_iseq_constant_body, iseq_encoded));
    SAME_FIELD(struct ruby_frame, rb_control_frame_t, pc);
    SAME_FIELD(struct ruby_context, rb_execution_context_t, cfp);
    SAME(offsetof(struct ruby_ractor_header, hooks), offsetof(struct rb_ractor_pub, hooks.hooks));
    return version->traced_events_offset == offsetof(rb_iseq_t, aux.exec.global_trace_events) &&
           version->frame_size == sizeof(rb_control_frame_t) &&
           offsetof(struct ruby_thread, pointers) + version->context_pointer * sizeof(void *) ==
               offsetof(rb_thread_t, ec);
#elif defined PUBLIC_HEADERS
    SAME(ON_LINE, RUBY_EVENT_LINE);
    SAME(ON_CALL, RUBY_EVENT_CALL);
    SAME(ON_RETURN, RUBY_EVENT_RETURN);
    SAME(ON_C_CALL, RUBY_EVENT_C_CALL);
    SAME(ON_C_RETURN, RUBY_EVENT_C_RETURN);
    SAME(ON_RAISE, RUBY_EVENT_RAISE);
    SAME(ON_THREAD_BEGIN, RUBY_EVENT_THREAD_BEGIN);
    SAME(ON_THREAD_END, RUBY_EVENT_THREAD_END);
    SAME(ON_FIBER_SWITCH, RUBY_EVENT_FIBER_SWITCH);
    SAME(ON_NEW_OBJECT, RUBY_INTERNAL_EVENT_NEWOBJ);
    SAME(ON_FREE_OBJECT, RUBY_INTERNAL_EVENT_FREEOBJ);
    SAME(ON_GC_START, RUBY_INTERNAL_EVENT_GC_START);
    SAME(ON_GC_END_MARK, RUBY_INTERNAL_EVENT_GC_END_MARK);
    SAME(ON_GC_END_SWEEP, RUBY_INTERNAL_EVENT_GC_END_SWEEP);
    SAME(ON_GC_ENTER, RUBY_INTERNAL_EVENT_GC_ENTER);
    SAME(ON_GC_EXIT, RUBY_INTERNAL_EVENT_GC_EXIT);
    SAME(HOOK_FLAG_SAFE, RUBY_EVENT_HOOK_FLAG_SAFE);
    SAME(HOOK_FLAG_DELETED, RUBY_EVENT_HOOK_FLAG_DELETED);
    SAME(HOOK_FLAG_RAW_ARGUMENT, RUBY_EVENT_HOOK_FLAG_RAW_ARG);
    SAME(VALUE_TRUE, RUBY_Qtrue);
    SAME(VALUE_IMMEDIATE_MASK, RUBY_IMMEDIATE_MASK);
    SAME(TYPE_OBJECT, RUBY_T_OBJECT);
    SAME(TYPE_CLASS, RUBY_T_CLASS);
    SAME(TYPE_MODULE, RUBY_T_MODULE);
    SAME(TYPE_FIRST_INTERNAL, RUBY_T_IMEMO);
    SAME(TYPE_MASK, RUBY_T_MASK);
    SAME_FIELD(struct ruby_data, struct RTypedData, data);
    SAME_FIELD(struct ruby_object, struct RBasic, klass);
#ifndef RUBY_EVENT_RESCUE
#define RUBY_EVENT_RESCUE 0
#endif
    return version->nil == RUBY_Qnil && version->rescue_event == RUBY_EVENT_RESCUE;
#else
    return !version;
#endif
}

/* The arguments are the digits of the major and the minor version. */
int main(int argc, char **argv)
{
    static const struct ruby_version versions[] = RUBY_VERSIONS;
    for (size_t i = 0; argc == 3 && i < sizeof versions / sizeof *versions; i++)
        if (versions[i].major == *argv[1] - '0' && versions[i].minor == *argv[2] - '0')
            return !agrees(&versions[i]);
    return 2;
}
