/*
 * Starts and stops the Ruby adapter.
 *
 * A session begins with a calibration: a few loops run without hooks, and then with hooks that lead
 * to a silent agent. The difference is what Ruby spends on delivering the events of one call. Then
 * the hooks go in for good. They remove themselves soon after calltime has detached.
 *
 * After an attach the adapter is started at an arbitrary point of some thread, where it may not run
 * Ruby code. It registers a postponed job, which Ruby runs at that thread's next safe point.
 */
#include <stdlib.h>

#include "runtimes/ruby/calls.h"
#include "runtimes/ruby/heap.h"
#include "runtimes/ruby/methods.h"
#include "runtimes/ruby/probes.h"
#include "runtimes/ruby/ractors.h"
#include "runtimes/session.h"

#define LOOP(name, body)                                                                           \
    "def o." name "(i = 0); while i < " CALIBRATION_TEXT(CALIBRATION_TURNS) "; " body              \
                                                                            " i += 1; end; end;"

/* The methods belong to one object that nothing refers to, so no class learns of them. */
// clang-format off
static const char calibration_source[] =
    "o = BasicObject.new; def o.nothing(i) = i;"
    LOOP("empty", "")
    LOOP("managed", CALIBRATION_REPEAT("nothing(i);"))
    LOOP("built_in", CALIBRATION_REPEAT("equal?(i);"))
    LOOP("operator", CALIBRATION_REPEAT("_ = i - 1;"))
    "o";
// clang-format on

static struct agent_api next_agent;
static ruby_value calibration_subject;
static struct ruby_context *own_context;
static bool begin_is_due, is_beginning; /* after an attach */

static void unhook_internal_events(void)
{
    rb.remove_event_hook(ruby_heap_on_event);
    rb.remove_event_hook(ruby_probes_on_internal_event);
}

static void unhook(void)
{
    rb.remove_event_hook(ruby_calls_on_event);
    rb.remove_event_hook(ruby_probes_on_event);
    unhook_internal_events();
}

static void hook(void)
{
    uint32_t events = session_wants_calls() ? ruby_calls_prepare() : 0;
    uint32_t internal_events = session_wants_calls() ? ruby_heap_prepare() : 0;
    bool scripted = agent.options & ADAPTER_SCRIPT;
    if (scripted)
        ruby_probes_prepare(&events, &internal_events);
    ruby_methods_prepare();
    ruby_hook_add(scripted ? ruby_probes_on_internal_event : ruby_heap_on_event, internal_events);
    ruby_hook_add(scripted ? ruby_probes_on_event : ruby_calls_on_event, events);
}

static void note_context(ruby_value data, struct ruby_trace *trace)
{
    (void)data;
    if (ruby_in_main_ractor())
        own_context = trace->ec;
}

/* Ruby shows the running fiber's context only to a hook, so this allocates an object under one. */
static struct ruby_context *current_context(void)
{
    own_context = NULL;
    ruby_hook_add(note_context, ON_NEW_OBJECT);
    rb.str_new_cstr("");
    rb.remove_event_hook(note_context);
    return own_context;
}

/* Runs Ruby code on one of the program's threads. Its exceptions are discarded, so signals,
 * timeouts and other threads have to wait until it is done. */
static ruby_value protect(ruby_value (*function)(ruby_value))
{
    struct ruby_context *context = current_context();
    if (!context)
        return rb.version.nil;
    uint32_t mask = context->interrupt_mask;
    context->interrupt_mask = UINT32_MAX;

    int failed = 0;
    ruby_value earlier = rb.errinfo();
    ruby_value result = rb.protect(function, 0, &failed);
    if (failed)
        rb.set_errinfo(ruby_class_of(earlier) ? earlier : rb.version.nil);
    context->interrupt_mask = mask;
    return result;
}

/* Unlike rb_eval_string, this does not share the variables of the code that it interrupts. */
static ruby_value evaluate(const char *source)
{
    ruby_value text = rb.str_new_cstr(source);
    ruby_value compiler = rb.path2class("RubyVM::InstructionSequence");
    ruby_value code = rb.funcallv(compiler, rb.intern("compile"), 1, &text);
    return rb.funcallv(code, rb.intern("eval"), 0, NULL);
}

static void run_loop(enum calibration_loop loop)
{
    static const char *const names[LOOP_COUNT] = {"empty", "managed", "built_in", "operator"};
    rb.funcallv(calibration_subject, rb.intern(names[loop]), 0, NULL);
}

static ruby_value calibrate(ruby_value unused)
{
    /* The collector finds the object here, on the stack, and so leaves it in place. */
    volatile ruby_value subject = calibration_subject = evaluate(calibration_source);
    struct calibration plain = calibration_time(run_loop, LOOP_COUNT);
    hook();
    struct calibration hooked = calibration_time(run_loop, LOOP_COUNT);
    ruby_methods_set_costs(&plain, &hooked);
    (void)subject;
    return unused;
}

static ruby_value uses_jit(ruby_value unused)
{
    (void)unused;
    return evaluate("%i[YJIT ZJIT].any? { |jit| ::RubyVM.const_defined?(jit, false) && "
                    "::RubyVM.const_get(jit).enabled? }");
}

static void note_jit(void)
{
    if (protect(uses_jit) == VALUE_TRUE)
        session_note("Ruby does not run JIT-compiled code once calls are hooked, so these are the "
                     "interpreter's times. Full speed comes back only with a restart.");
}

/* The JIT is enabled after the adapter's start, by an option or by the program. */
static void note_jit_at_exit(ruby_value unused)
{
    (void)unused;
    if (session_finished())
        return;
    agent.begin_own_work();
    session_record(false);
    note_jit();
    session_record(true);
    ruby_methods_forget();
    agent.end_own_work();
}

static void begin(void)
{
    next_agent.begin_own_work();
    unhook();
    ruby_ractors_prepare(unhook_internal_events);
    session_begin(&next_agent, unhook);
    if (!(agent.options & ADAPTER_SCRIPT)) {
        protect(calibrate);
        unhook();
        if (agent.options & ADAPTER_ATTACHED)
            note_jit();
        else
            rb.set_end_proc(note_jit_at_exit, rb.version.nil);
    }
    const char *shared_threads = getenv("RUBY_MN_THREADS");
    if (shared_threads && *shared_threads == '1')
        session_note("With RUBY_MN_THREADS the counts are exact, but time may be given to the "
                     "wrong methods.");
    session_record(true);
    session_number++; /* the agent has not seen what the calibration did */
    hook();
    next_agent.end_own_work();
}

static void begin_at_safe_point(void *unused)
{
    (void)unused;
    if (!__atomic_load_n(&begin_is_due, __ATOMIC_SEQ_CST))
        return;
    __atomic_store_n(&is_beginning, true, __ATOMIC_SEQ_CST);
    rb.fiber_scheduler_current(); /* an attach trigger, so that the agent hears of the start */
    begin();
    __atomic_store_n(&begin_is_due, false, __ATOMIC_SEQ_CST);
    __atomic_store_n(&is_beginning, false, __ATOMIC_SEQ_CST);
}

/* The job runs on this thread, which may be about to block for good. So each thread that reaches a
 * trigger asks for it, until one has run it. */
static bool ask_to_begin(const struct agent_api *api)
{
    if (__atomic_load_n(&is_beginning, __ATOMIC_SEQ_CST))
        return true;
    next_agent = *api;
    __atomic_store_n(&begin_is_due, true, __ATOMIC_SEQ_CST);
    rb.postponed_job_register_one(0, begin_at_safe_point, NULL);
    return false;
}

bool adapter_try_start(const struct agent_api *api)
{
    char problem[256];
    if (!ruby_api_load(problem, sizeof problem)) {
        api->note(problem);
        return true;
    }
    if (!rb.native_thread_p())
        return false;

    if (api->options & ADAPTER_ATTACHED)
        return ask_to_begin(api);
    next_agent = *api;
    begin();
    return true;
}
