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
#include "runtimes/delivery.h"
#include "runtimes/ruby/calls.h"
#include "runtimes/ruby/heap.h"
#include "runtimes/ruby/methods.h"
#include "runtimes/ruby/newer_versions.h"
#include "runtimes/ruby/operators.h"
#include "runtimes/ruby/probes.h"
#include "runtimes/ruby/ractors.h"
#include "runtimes/ruby/threads.h"
#include "runtimes/ruby/waiting_threads.h"
#include "runtimes/session.h"

#define LOOP(name, body)                                                                           \
    "def o." name "(i = 0); while i < " CALIBRATION_TEXT(CALIBRATION_TURNS) "; " body              \
                                                                            " i += 1; end; end;"

/* The methods belong to one object that nothing refers to, so no class learns of them. */
// clang-format off
static const char calibration_source[] =
    "o = BasicObject.new; def o.nothing(i) = i; class << o; attr_reader :field; end;"
    LOOP("empty", "")
    LOOP("managed", CALIBRATION_REPEAT("nothing(i);"))
    LOOP("built_in", CALIBRATION_REPEAT("equal?(i);"))
    LOOP("operator", CALIBRATION_REPEAT("_ = i - 1;"))
    LOOP("accessor", CALIBRATION_REPEAT("field;"))
    "o.instance_eval { @first = @second = @field = 0 }; o";
// clang-format on

enum {
    LOOPS = LOOP_ACCESSOR + 1
};

/* See segment/event_code.h. Loops like these, sampled in Ruby 3.1 and 3.4, gave -10 to 0
 * for a method in Ruby and 0 to 60 for one in C. A calibration is too short to be sampled. */
enum {
    RAISING_PERCENT = 25
};

static struct agent_api next_agent;
static ruby_value calibration_subject;
static bool has_ractors, begin_is_due, is_beginning; /* after an attach */

static void hook(void)
{
    struct ruby_hooks hooks = {ruby_calls_on_event, ruby_heap_on_event, 0, 0};
    if (session_wants_calls()) {
        hooks.events = ruby_calls_events();
        hooks.heap_events = ruby_heap_prepare();
    }
    if (agent.options & ADAPTER_SCRIPT) {
        hooks.on_event = ruby_probes_on_event;
        hooks.on_heap_event = ruby_probes_on_internal_event;
        ruby_probes_prepare(&hooks.events, &hooks.heap_events);
    }
    ruby_ractors_hook(hooks, has_ractors);
}

static ruby_value compile(const char *source)
{
    ruby_value text = rb.str_new_cstr(source);
    ruby_value compiler = rb.path2class("RubyVM::InstructionSequence");
    return rb.funcallv(compiler, rb.intern("compile"), 1, &text);
}

/* Unlike rb_eval_string, this does not share the variables of the code that it interrupts. */
static ruby_value evaluate(const char *source)
{
    return rb.funcallv(compile(source), rb.intern("eval"), 0, NULL);
}

static void run_loop(enum calibration_loop loop)
{
    static const char *const names[] = {"empty", "managed", "built_in", "operator", "accessor"};
    rb.funcallv(calibration_subject, rb.intern(names[loop]), 0, NULL);
}

static ruby_value calibrate(ruby_value unused)
{
    /* The garbage collector finds the objects here, on the stack, and so leaves them in place. */
    volatile ruby_value subject = calibration_subject = evaluate(calibration_source);
    struct calibration plain = calibration_time(run_loop, LOOPS);
    volatile ruby_value operators = compile(ruby_operators_sample);
    ruby_operators_learn(operators, hook);
    struct calibration hooked = calibration_time(run_loop, LOOPS);
    ruby_methods_set_costs(&plain, &hooked);
    delivery_describe(run_loop, (struct event_code){.delivery = {(uintptr_t)rb.iseq_event_flags},
                                                    .raising_percent = RAISING_PERCENT});
    (void)subject, (void)operators;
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
    if (ruby_protect(uses_jit, 0) == VALUE_TRUE)
        session_note("Ruby does not run JIT-compiled code once calls are hooked, so these are the "
                     "interpreter's times. Full speed comes back only with a restart.");
}

/* The JIT is enabled after the adapter's start, by an option or by the program. Other Ractors may
 * still be running, so the session stays as it is, and only this thread's events are hidden. */
static void at_exit(ruby_value unused)
{
    (void)unused;
    if (session_finished())
        return;
    agent.begin_own_work();
    note_jit();
    ruby_threads_describe_all();
    agent.end_own_work();
}

static ruby_value report_running(ruby_value unused)
{
    ruby_waiting_threads_report();
    return unused;
}

static ruby_value has_other_ractors(ruby_value unused)
{
    (void)unused;
    return evaluate("::Ractor.count > 1");
}

static void note_older_ractors(void)
{
    session_note("Ractors from before the attach were not measured, but for the main one.");
    if (!ruby_is_at_least(4, 0))
        session_note(
            "If this version of Ruby frees one of those, it stops reporting the calls of all.");
}

static void begin(void)
{
    next_agent.begin_own_work();
    ruby_ractors_unhook();
    session_begin(&next_agent, ruby_ractors_unhook);
    ruby_methods_prepare();
    has_ractors =
        agent.options & ADAPTER_ATTACHED && ruby_protect(has_other_ractors, 0) == VALUE_TRUE;
    if (has_ractors)
        note_older_ractors();
    if (!(agent.options & ADAPTER_SCRIPT)) {
        ruby_protect(calibrate, 0);
        ruby_ractors_unhook();
        if (agent.options & ADAPTER_ATTACHED)
            note_jit();
        else
            rb.set_end_proc(at_exit, rb.version.nil);
    }
    session_record(true);
    session_number++; /* the agent has not seen what the calibration did */
    if (agent.options & ADAPTER_ATTACHED && session_wants_calls())
        ruby_protect(report_running, 0);
    ruby_threads_describe_all();
    hook();
    next_agent.end_own_work();
}

static void begin_at_safe_point(void *unused)
{
    (void)unused;
    if (!__atomic_load_n(&begin_is_due, __ATOMIC_SEQ_CST) || !ruby_in_main_ractor())
        return;
    __atomic_store_n(&is_beginning, true, __ATOMIC_SEQ_CST);
    rb.fiber_scheduler_current(); /* an attach trigger, so that the agent hears of the start */
    begin();
    __atomic_store_n(&begin_is_due, false, __ATOMIC_SEQ_CST);
    __atomic_store_n(&is_beginning, false, __ATOMIC_SEQ_CST);
}

/* The job runs on this thread, which may be about to block for good. So each thread that reaches a
 * trigger asks for it, until one has run it. */
static bool ask_to_begin(const struct agent_api *api, bool is_forced)
{
    if (__atomic_load_n(&is_beginning, __ATOMIC_SEQ_CST))
        return true;
    next_agent = *api;
    __atomic_store_n(&begin_is_due, true, __ATOMIC_SEQ_CST);
    rb.postponed_job_register_one(0, begin_at_safe_point, NULL);
    if (is_forced)
        ruby_waiting_threads_wake_main();
    return false;
}

bool adapter_try_start(const struct agent_api *api, bool is_forced)
{
    char problem[256];
    if (!ruby_api_load(problem, sizeof problem)) {
        api->note(problem);
        return true;
    }
    if (!rb.native_thread_p())
        return false;

    if (rb.is_newer) {
        ruby_newer_version_begin(api);
        return true;
    }
    if (api->options & ADAPTER_ATTACHED)
        return ask_to_begin(api, is_forced);
    next_agent = *api;
    begin();
    return true;
}
