/* Starts and stops the Ruby adapter. */
#include "runtimes/ruby/adapter.h"

#include "runtimes/ruby/calls.h"
#include "runtimes/ruby/heap.h"
#include "runtimes/ruby/methods.h"
#include "runtimes/ruby/probes.h"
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
    LOOP("operator", CALIBRATION_REPEAT("j = i - 1;"))
    "o";
// clang-format on

static struct agent_api next_agent;
static ruby_value calibration_subject;
static void *ractor_key;

bool ruby_in_main_ractor(void)
{
    return rb.ractor_local_storage_ptr(ractor_key) != NULL;
}

static void mark_main_ractor(void)
{
    if (!ractor_key)
        ractor_key = rb.ractor_local_storage_ptr_newkey(NULL);
    rb.ractor_local_storage_ptr_set(ractor_key, &ractor_key);
}

static void unhook_internal_events(void)
{
    rb.remove_event_hook(ruby_heap_on_event);
    rb.remove_event_hook(ruby_probes_on_internal_event);
}

void ruby_before_new_ractor(void)
{
    session_note("Only Ruby's main Ractor was measured.");
    if (rb.version.major == 3 && rb.version.minor < 3) {
        unhook_internal_events();
        session_note("Collections and allocations were measured only up to the first Ractor.new, "
                     "after which their hooks can crash this version of Ruby.");
    }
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

bool ruby_unhook_if_finished(void)
{
    if (!session_finished())
        return false;
    unhook();
    return true;
}

/* Runs `function`, and leaves the program no trace of an exception. */
static ruby_value protect(ruby_value (*function)(ruby_value))
{
    int failed = 0;
    ruby_value earlier = rb.errinfo();
    ruby_value result = rb.protect(function, 0, &failed);
    if (failed)
        rb.set_errinfo(ruby_class_of(earlier) ? earlier : rb.version.nil);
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

static ruby_value begin(void *unused)
{
    (void)unused;
    next_agent.begin_own_work();
    unhook();
    mark_main_ractor();
    session_begin(&next_agent);
    if (!(agent.options & ADAPTER_SCRIPT)) {
        protect(calibrate);
        unhook();
        if (agent.options & ADAPTER_ATTACHED)
            note_jit();
        else
            rb.set_end_proc(note_jit_at_exit, rb.version.nil);
    }
    session_record(true);
    session_number++; /* other threads may have had events during the calibration */
    hook();
    next_agent.end_own_work();
    return rb.version.nil;
}

/* The calibration runs Ruby code. On one of the program's threads, that could receive an exception
 * that another thread raises in it, such as a timeout, which would then be lost. */
static void begin_at_safe_point(void *unused)
{
    if (rb.thread_alone())
        begin(unused);
    else
        rb.thread_create(begin, NULL);
}

__attribute__((visibility("default"))) adapter_start calltime_adapter_start;

bool calltime_adapter_start(const struct agent_api *api, unsigned trigger,
                            struct registers *registers)
{
    (void)trigger, (void)registers;
    char problem[256];
    if (!ruby_api_load(problem, sizeof problem)) {
        api->note(problem);
        return true;
    }
    if (!rb.native_thread_p())
        return false;

    next_agent = *api;
    if (api->options & ADAPTER_ATTACHED)
        return rb.postponed_job_register_one(0, begin_at_safe_point, NULL) != 0;
    begin(NULL);
    return true;
}
