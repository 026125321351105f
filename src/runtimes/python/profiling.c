/*
 * Events from each thread's profile function, in Python 3.9 to 3.11. It serves an attach and D
 * scripts, and takes over from evaluator.c.
 *
 * A thread has one such function, and the program may want it too. Its own is then called after
 * ours, and its argument, which is what sys.getprofile returns, is never touched. The thread's
 * fields are written directly, because PyEval_SetProfile would run the program's audit hooks.
 */
#include <string.h>

#include "runtimes/python/calls.h"
#include "runtimes/python/functions.h"
#include "runtimes/python/generators.h"
#include "runtimes/python/interpreter/frames.h"
#include "runtimes/python/interpreter/set_profile.h"
#include "runtimes/python/needs.h"
#include "runtimes/python/threads.h"
#include "runtimes/session.h"

#define TRACE_FUNCTION(thread) PYTHON_FIELD(trace_function *, thread, c_tracefunc)

static bool hooked;
static int countdown;
static struct key_table programs_functions; /* by thread */
static py_frame_evaluator *next_evaluator;
static struct py_arena_allocator next_allocator;
static const py_object *thrown_into; /* the frame, if that is why it was last entered */

static py_object *code_of(py_object *frame)
{
    return python_frame_code(python_frame_of(frame));
}

/* A resume is reported as a call, and a yield as a return. */
static bool is_starting(py_object *frame)
{
    if (!py.version.f_frame)
        return PYTHON_FIELD(int, frame, f_lasti) < 0 && frame != thrown_into;
    const uint8_t *instruction = python_frame_instruction(python_frame_of(frame));
    return (instruction[0] == OPCODE_RESUME || instruction[0] == OPCODE_RESUME_QUICK) &&
           instruction[1] == 0;
}

static __attribute__((noinline)) void record_generator(uint32_t function, py_object *frame,
                                                       int event, const py_object *result)
{
    if (event == TRACE_CALL && is_starting(frame))
        python_generators_start(function, python_frame_of(frame));
    else if (event == TRACE_CALL)
        python_generators_resume(function, python_frame_of(frame));
    else if (python_frame_has_yielded(python_frame_of(frame), result))
        python_generators_suspend(function, python_frame_of(frame));
    else
        python_generators_finish(function, python_frame_of(frame));
}

static inline __attribute__((always_inline)) void record(py_object *frame, int event,
                                                         py_object *argument)
{
    if (event <= TRACE_RETURN) {
        union key_value found = python_find_code(code_of(frame));
        if (found.flags & FUNCTION_CHANGES_THREAD && event == TRACE_RETURN)
            python_threads_on_change(frame);
        if (found.flags & FUNCTION_SUSPENDS)
            record_generator(found.function, frame, event, argument);
        else
            (event == TRACE_CALL ? agent.enter : agent.leave)(found.function);
    } else if (python_needs.c_calls) {
        uint32_t function =
            python_find_c(argument, PYTHON_BODY(py_c_function, argument)->definition);
        (event == TRACE_C_CALL ? agent.enter : agent.leave)(function);
    }
}

static struct key_slot *find_programs_function(struct py_thread *thread)
{
    return key_table_find(&programs_functions, (struct key){.first = (uintptr_t)thread});
}

static void fire(enum script_probe probe, py_object *frame)
{
    python_fire(probe, code_of(frame), py.PyFrame_GetLineNumber(frame));
}

static __attribute__((noinline)) int on_event_with_extras(py_object *data, py_object *frame,
                                                          int event, py_object *argument)
{
    const struct key_slot *slot =
        programs_functions.count ? find_programs_function(py.PyThreadState_Get()) : NULL;
    trace_function *programs_function = slot ? slot->pointer : NULL;

    if (python_calls_catch_up(event == TRACE_CALL)) {
        if (event == TRACE_RETURN && python_needs.return_probe)
            fire(PROBE_PYTHON_FUNCTION_RETURN, frame);
        if (python_needs.calls)
            record(frame, event, argument);
        if (event == TRACE_CALL && python_needs.entry_probe)
            fire(PROBE_PYTHON_FUNCTION_ENTRY, frame);
    }
    return programs_function ? programs_function(data, frame, event, argument) : 0;
}

/* Runs twice for every call: one table look-up, and no call into Python. */
static int on_event(py_object *data, py_object *frame, int event, py_object *argument)
{
    if (python_calls_may_lag())
        return on_event_with_extras(data, frame, event, argument);
    if (!session_is_over(&countdown))
        record(frame, event, argument);
    return 0;
}

/* Closes the calls that ended while the program had taken the thread's profile function. */
static void close_missed_calls(py_object *frame, int event)
{
    py_object *running = event == TRACE_CALL ? py.PyFrame_GetBack(frame) : frame;
    if (running)
        agent.unwind_to(python_find_code(code_of(running)).function);
    if (running != frame)
        py.Py_DecRef(running);
}

static int on_first_event(py_object *data, py_object *frame, int event, py_object *argument)
{
    struct py_thread *thread = py.PyThreadState_Get();
    trace_function *next = find_programs_function(thread) ? on_event_with_extras : on_event;
    PROFILE_FUNCTION(thread) = next;
    if (python_calls_catch_up(event == TRACE_CALL) && python_needs.calls)
        close_missed_calls(frame, event);
    return next(data, frame, event, argument);
}

static bool is_ours(trace_function *function)
{
    return function == on_event || function == on_event_with_extras || function == on_first_event;
}

static void update_use_tracing(struct py_thread *thread)
{
    void *holder = py.version.cframe ? PYTHON_FIELD(void *, thread, cframe) : thread;
    bool traced = PROFILE_FUNCTION(thread) || TRACE_FUNCTION(thread);
    if (holder)
        PYTHON_FIELD(uint8_t, holder, use_tracing) = traced ? py.version.tracing_on : 0;
}

static void take_profile_function(struct py_thread *thread)
{
    trace_function *programs_function = PROFILE_FUNCTION(thread);
    struct key_slot *slot = find_programs_function(thread);
    if (slot)
        key_table_remove(&programs_functions, slot);
    if (programs_function) {
        session_note("The program runs a profiler of its own. Its cost is part of these times, "
                     "and calls made just as it started or stopped may be missing.");
        slot = key_table_add(&programs_functions, (struct key){.first = (uintptr_t)thread});
        if (!slot)
            return;
        slot->pointer = programs_function;
    }
    PROFILE_FUNCTION(thread) = on_first_event;
}

static trace_function on_trace_event;

static void adopt(struct py_thread *thread)
{
    if (!hooked || py.PyThreadState_GetInterpreter(thread) != py.PyInterpreterState_Main())
        return;
    bool needed = python_needs.calls || python_needs.entry_probe || python_needs.return_probe;
    if (needed && !is_ours(PROFILE_FUNCTION(thread)))
        take_profile_function(thread);
    if (python_needs.line_probe && !TRACE_FUNCTION(thread))
        TRACE_FUNCTION(thread) = on_trace_event;
    update_use_tracing(thread);
}

/* Serves the line probe, and otherwise runs once, to take the profile function back. */
static int on_trace_event(py_object *data, py_object *frame, int event, py_object *argument)
{
    (void)data, (void)argument;
    struct py_thread *thread = py.PyThreadState_Get();
    TRACE_FUNCTION(thread) = NULL;
    adopt(thread);
    if (event == TRACE_LINE && python_needs.line_probe)
        fire(PROBE_PYTHON_LINE, frame);
    session_is_over(&countdown);
    return 0;
}

static void release(struct py_thread *thread)
{
    const struct key_slot *slot = find_programs_function(thread);
    if (is_ours(PROFILE_FUNCTION(thread)))
        PROFILE_FUNCTION(thread) = slot ? slot->pointer : NULL;
    if (TRACE_FUNCTION(thread) == on_trace_event)
        TRACE_FUNCTION(thread) = NULL;
    update_use_tracing(thread);
}

static void for_each_thread(void (*visit)(struct py_thread *))
{
    struct py_thread *thread = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main());
    for (; thread; thread = py.PyThreadState_Next(thread))
        visit(thread);
}

static int adopt_all(void *unused)
{
    (void)unused;
    for_each_thread(adopt);
    return 0;
}

/* For a profiler written in C, this comes just before it sets its function. The thread's next line
 * takes it back, or, where a debugger or coverage has the trace function, the main thread does. */
static int on_audit_event(const char *event, py_object *arguments, void *data)
{
    (void)arguments, (void)data;
    if (!hooked || strcmp(event, "sys.setprofile") != 0 ||
        py.PyInterpreterState_Get() != py.PyInterpreterState_Main())
        return 0;
    struct py_thread *thread = py.PyThreadState_Get();
    if (TRACE_FUNCTION(thread))
        py.Py_AddPendingCall(adopt_all, NULL);
    else
        TRACE_FUNCTION(thread) = on_trace_event;
    return 0;
}

/* Python announces no new thread, and a C library may start one. Up to 3.10 a frame evaluator sees
 * each thread's first frame. */
static py_object *on_frame(struct py_thread *thread, py_object *frame, int throwing)
{
    thrown_into = throwing ? frame : NULL;
    if (PROFILE_FUNCTION(thread) != on_event)
        adopt(thread);
    return next_evaluator(thread, frame, throwing);
}

/* In 3.11 an evaluator would make calls recurse in C, and deep ones overflow the stack. There, a
 * thread allocates an arena to hold its first frame. */
static void *on_arena(void *context, size_t size)
{
    struct py_thread *thread = py.current_thread_or_null();
    if (thread)
        adopt(thread);
    return next_allocator.allocate(context, size);
}

/* These stay for good, since another tool may come to call them in its turn. Only the evaluator
 * has a cost worth removing. */
static void watch_threads(void)
{
    static bool watching;
    if (!watching)
        py.PySys_AddAuditHook(on_audit_event, NULL);
    if (!watching && py.version.minor == 11) {
        py.PyObject_GetArenaAllocator(&next_allocator);
        struct py_arena_allocator allocator = next_allocator;
        allocator.allocate = on_arena;
        py.PyObject_SetArenaAllocator(&allocator);
    }
    watching = true;
    if (py.version.minor < 11 && !next_evaluator) {
        next_evaluator = py.get_frame_evaluator(py.PyInterpreterState_Main());
        py.set_frame_evaluator(py.PyInterpreterState_Main(), on_frame);
    }
}

static void hook(void)
{
    watch_threads();
    python_set_profile_intercept(adopt);
    /* 3.9 looks for new lines only once it has been told of some trace function. */
    if (py.version.minor == 9 && python_needs.line_probe && !TRACE_FUNCTION(py.PyThreadState_Get()))
        py.PyEval_SetTrace(on_trace_event, NULL);
    hooked = true;
    for_each_thread(adopt);
}

static void unhook(void)
{
    hooked = false;
    for_each_thread(release);
    key_table_clear(&programs_functions, NULL);
    if (py.get_frame_evaluator(py.PyInterpreterState_Main()) == on_frame) {
        py.set_frame_evaluator(py.PyInterpreterState_Main(), next_evaluator);
        next_evaluator = NULL;
    }
}

const struct python_event_source python_profiling = {hook, unhook, NULL};
