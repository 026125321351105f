#include "runtimes/ruby/operators.h"

#include <stdio.h>
#include <string.h>

#include "runtimes/session.h"

enum {
    C_EVENTS = ON_C_CALL | ON_C_RETURN,
    /* Each walks the whole heap, so a program that keeps adding hooks is left with calls. */
    MAX_RESTORES = 16
};

static bool has_rewritten;
static unsigned restores;

bool ruby_is_operator(const char *owner, const char *method)
{
    static const struct {
        const char *owner, *methods;
    } operators[] = {
        {"Integer", " + - * / % == < <= > >= & | [] succ "},
        {"Float", " + - * / % == < <= > >= "},
        {"String", " + == << =~ length size empty? succ "},
        {"Array", " + << [] []= length size empty? "},
        {"Hash", " [] []= length size empty? "},
        {"Symbol", " == "},
        {"Regexp", " =~ "},
        {"Module", " == "},
        {"BasicObject", " == != ! "},
        {"Kernel", " nil? "},
        {"NilClass", " nil? "},
    };
    char word[16];
    if (agent.options & (ADAPTER_OPERATORS | ADAPTER_SCRIPT) ||
        snprintf(word, sizeof word, " %s ", method) >= (int)sizeof word)
        return false;
    for (size_t i = 0; i < sizeof operators / sizeof *operators; i++)
        if (strcmp(owner, operators[i].owner) == 0)
            return strstr(operators[i].methods, word);
    return false;
}

bool ruby_may_add_hook(const char *name)
{
    return strcmp(name, "TracePoint#enable") == 0 || strcmp(name, "TracePoint.trace") == 0 ||
           strcmp(name, "Kernel#set_trace_func") == 0 ||
           strcmp(name, "Kernel.set_trace_func") == 0 ||
           strcmp(name, "Thread#set_trace_func") == 0 || strcmp(name, "Thread#add_trace_func") == 0;
}

/* One of the hooks that want C methods is the adapter's. */
static bool program_hooks_c_methods(void)
{
    unsigned count = 0;
    for (const struct ruby_event_hook *hook = ruby_thread_of(rb.thread_current())->ractor->hooks;
         hook; hook = hook->next)
        count += hook->events & C_EVENTS && !(hook->flags & HOOK_FLAG_DELETED);
    return count > 1;
}

/* The events that a frame's code has been rewritten for; 0 if it is written in C. Ruby rewrites all
 * code for the same events, which are all that have ever been hooked. */
static uint32_t events_of(const struct ruby_frame *frame)
{
    return frame->pc && frame->iseq
               ? *(const uint32_t *)(frame->iseq + rb.version.traced_events_offset)
               : 0;
}

void ruby_operators_run_in_place(const struct ruby_frame *frame)
{
    uint32_t events = events_of(frame);
    if (!(events & C_EVENTS) || restores >= MAX_RESTORES || !rb.iseq_trace_set ||
        !rb.iseq_trace_set_all || program_hooks_c_methods())
        return;
    agent.begin_own_work();
    has_rewritten = true;
    rb.iseq_trace_set(frame->iseq, events & ~C_EVENTS);
    agent.end_own_work();
}

void ruby_operators_restore(void)
{
    if (!has_rewritten)
        return;
    const struct ruby_context *context = ruby_context_of(rb.thread_current());
    uint32_t events = 0;
    for (uintptr_t frame = (uintptr_t)context->cfp;
         !events && frame <= ruby_outermost_frame(context); frame += rb.version.frame_size)
        events = events_of((const struct ruby_frame *)frame);
    if (!events)
        return;
    agent.begin_own_work();
    has_rewritten = false;
    restores++;
    rb.iseq_trace_set_all(events | C_EVENTS);
    agent.end_own_work();
}

void ruby_operators_check_hooks(void)
{
    if (has_rewritten && program_hooks_c_methods())
        ruby_operators_restore();
}

void ruby_operators_give_up(void)
{
    ruby_operators_restore();
    restores = MAX_RESTORES;
}
