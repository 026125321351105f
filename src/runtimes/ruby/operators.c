#include "runtimes/ruby/operators.h"

#include <stdio.h>
#include <string.h>

#include "runtimes/session.h"

enum {
    C_EVENTS = ON_C_CALL | ON_C_RETURN,
    /* Each walks the whole heap, so a program that keeps adding hooks is left with calls. */
    MAX_RESTORES = 16,
    MAX_SAMPLE_WORDS = 256,
    MAX_INSTRUCTIONS = 32
};

static struct instruction {
    uintptr_t plain, traced;
} instructions[MAX_INSTRUCTIONS];
static size_t instruction_count;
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

const char ruby_operators_sample[] =
    "a = nil; [a + a, a - a, a * a, a / a, a % a, a == a, a != a, a < a, a <= a, a > a, a >= a, "
    "a << a, a & a, a | a, a =~ a, a[a], (a[a] = a), !a, a.length, a.size, a.empty?, a.succ, "
    "a.nil?]";

void ruby_operators_learn(ruby_value compiled, void (*hook)(void))
{
    uintptr_t before[MAX_SAMPLE_WORDS];
    const struct ruby_iseq_body *body =
        rb.iseqw_to_iseq && rb.iseq_trace_set_all ? rb.iseqw_to_iseq(compiled)->body : NULL;
    size_t size = body && body->size <= MAX_SAMPLE_WORDS && !instruction_count ? body->size : 0;
    if (size)
        memcpy(before, body->words, size * sizeof *before);
    hook();
    for (size_t i = 0; i < size && instruction_count < MAX_INSTRUCTIONS; i++)
        if (body->words[i] != before[i])
            instructions[instruction_count++] = (struct instruction){before[i], body->words[i]};
}

/* The events that a frame's code is traced for, or NULL if it is written in C. Ruby traces all code
 * for the same events, which are all that have ever been hooked. */
static uint32_t *events_of(const struct ruby_frame *frame)
{
    return frame->pc && frame->iseq ? (uint32_t *)(frame->iseq + rb.version.traced_events_offset)
                                    : NULL;
}

void ruby_operators_run_in_place(const struct ruby_frame *frame)
{
    uint32_t *events = events_of(frame);
    if (!events || restores >= MAX_RESTORES)
        return;
    /* The frame's counter is past the instruction, which has one operand, or two for `!=`. */
    for (uintptr_t *word = frame->pc - 2; word >= frame->pc - 3; word--) {
        for (size_t i = 0; i < instruction_count; i++) {
            if (*word == instructions[i].traced && !program_hooks_c_methods()) {
                *word = instructions[i].plain;
                *events &= ~C_EVENTS; /* or Ruby would take it as traced already */
                has_rewritten = true;
                return;
            }
        }
    }
}

void ruby_operators_restore(void)
{
    if (!has_rewritten)
        return;
    const struct ruby_context *context = ruby_context_of(rb.thread_current());
    const uint32_t *events = NULL;
    for (uintptr_t frame = (uintptr_t)context->cfp;
         !events && frame <= ruby_outermost_frame(context); frame += rb.version.frame_size)
        events = events_of((const struct ruby_frame *)frame);
    if (!events)
        return;
    agent.begin_own_work();
    has_rewritten = false;
    restores++;
    rb.iseq_trace_set_all(*events | C_EVENTS);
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
