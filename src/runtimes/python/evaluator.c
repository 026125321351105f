/*
 * Events from a frame evaluator (PEP 523), in Python 3.9 to 3.11.
 *
 * Under a profile function Python runs every instruction more slowly, and 3.11 specialises none, so
 * that ordinary code takes twice as long before the hook has done anything. An evaluator only
 * stands around each frame. It sees no C functions, which wrappers.c counts, and no frame that was
 * running before it, so it does not serve an attach.
 *
 * The profile function takes over where an evaluator would be wrong: once the program has set its
 * own, and deep in a recursion. 3.11 normally runs a call within its caller's loop, but with an
 * evaluator each takes some hundred bytes of the machine stack.
 */
#include "runtimes/python/evaluator.h"

#include <pthread.h>

#include "runtimes/python/functions.h"
#include "runtimes/python/generators.h"
#include "runtimes/python/interpreter/frames.h"
#include "runtimes/python/interpreter/function_versions.h"
#include "runtimes/python/needs.h"
#include "runtimes/python/threads.h"
#include "runtimes/session.h"

enum {
    /* Of the interpreter's state, within which its evaluator is. */
    MAX_INTERPRETER_WORDS = 1024
};

/* The half of a thread's stack that calls may take. */
struct stack_range {
    uintptr_t start, size;
};

static py_frame_evaluator on_frame;
static py_frame_evaluator *const no_slot = NULL;

static py_frame_evaluator *next_evaluator;
static bool is_active;
static int countdown;
static struct stack_range running_stack; /* of the thread that last had the interpreter's lock */
struct python_evaluator_watch python_evaluator_watch = {&no_slot, NULL};

static void *interpreter(void)
{
    return py.PyInterpreterState_Main();
}

static void install(py_frame_evaluator *evaluator)
{
    next_evaluator = py.get_frame_evaluator(interpreter());
    py.set_frame_evaluator(interpreter(), evaluator);
}

static void activate(void)
{
    install(on_frame);
    is_active = true;
    py_frame_evaluator *const *words = interpreter();
    for (size_t i = 0; i < MAX_INTERPRETER_WORDS; i++) {
        if (words[i] == on_frame) {
            python_evaluator_watch = (struct python_evaluator_watch){&words[i], on_frame};
            return;
        }
    }
}

static void deactivate(void)
{
    is_active = false;
    python_evaluator_watch = (struct python_evaluator_watch){&no_slot, NULL};
    if (py.get_frame_evaluator(interpreter()) == on_frame)
        py.set_frame_evaluator(interpreter(), next_evaluator);
}

/* The profile function closes the calls that are open, so the evaluator no longer does. */
static void hand_over(const char *note)
{
    struct python_work work = python_work_begin();
    session_note(note);
    deactivate();
    python_profiling.hook();
    python_work_end(work);
}

void python_evaluator_hand_over(void)
{
    hand_over("The program has set a frame evaluator of its own. From then on Python ran more "
              "slowly under calltime, and times may be up to twice too long.");
}

static struct stack_range find_stack(void)
{
    pthread_attr_t attributes;
    void *start = NULL;
    size_t size = 0;
    agent.begin_own_work();
    if (pthread_getattr_np(pthread_self(), &attributes) == 0) {
        pthread_attr_getstack(&attributes, &start, &size);
        pthread_attr_destroy(&attributes);
    }
    agent.end_own_work();
    return (struct stack_range){(uintptr_t)start + size / 2, size / 2};
}

static inline bool is_on(struct stack_range stack, const void *address)
{
    return (uintptr_t)address - stack.start < stack.size;
}

static bool has_room(void)
{
    static __thread struct stack_range stack;
    if (py.version.minor < 11)
        stack.size = UINTPTR_MAX;
    if (!stack.size)
        stack = find_stack();
    running_stack = stack;
    return is_on(stack, __builtin_frame_address(0));
}

/* Another thread or greenlet may be left in calls that no evaluator stands around. */
static bool may_take_back(void)
{
    return !python_needs.greenlets && !session_finished() &&
           !py.PyThreadState_Next(py.PyInterpreterState_ThreadHead(interpreter())) &&
           py.get_frame_evaluator(interpreter()) == next_evaluator;
}

static py_object *evaluate_deep_frame(struct py_thread *thread, py_object *frame, int throwing)
{
    hand_over("A recursion took half of a thread's stack. Beyond that depth, and from then on in a "
              "program with threads, Python ran more slowly under calltime, and times may be up to "
              "twice too long.");
    py_object *result = next_evaluator(thread, frame, throwing);
    if (may_take_back()) {
        python_profiling.unhook();
        activate();
    }
    return result;
}

/* In 3.11 the call of a generator's function runs a frame that only makes the generator. */
static bool makes_generator(const struct py_frame *frame)
{
    return py.version.f_frame && ((const char *)frame)[FRAME_OWNER] != FRAME_OF_GENERATOR;
}

static bool is_starting(const struct py_frame *frame, int throwing)
{
    return !throwing &&
           (py.version.f_frame ? python_frame_instruction(frame)[0] == OPCODE_RETURN_GENERATOR
                               : PYTHON_FIELD(int, frame, f_lasti) < 0);
}

static void name_thread_of(py_object *frame)
{
    if (py.version.f_frame)
        python_threads_name(*(py_object **)((char *)frame + FRAME_LOCALS));
    else
        python_threads_on_change(frame);
}

/* Whether Python is about to refuse the frame with a RecursionError, so that it is no call. */
static inline bool exceeds_recursion_limit(const struct py_thread *thread)
{
    int depth = PYTHON_FIELD(int, thread, recursion_count);
    if (py.version.recursion_limit) {
        if (depth > 0)
            return false;
        depth = PYTHON_FIELD(int, thread, recursion_limit) - depth;
    }
    return depth >= py.Py_GetRecursionLimit() && !PYTHON_FIELD(uint8_t, thread, recursion_headroom);
}

/* Whether the event is for the evaluator to record. */
static inline bool is_due(void)
{
    return is_active && (!python_needs.extras || python_calls_catch_up(false));
}

static __attribute__((noinline)) py_object *
evaluate_special(struct py_thread *thread, py_object *object, int throwing, union key_value found)
{
    const struct py_frame *frame = (const void *)object;
    bool suspends = found.flags & FUNCTION_SUSPENDS;
    if (suspends && makes_generator(frame))
        return next_evaluator(thread, object, throwing);
    if (!suspends)
        agent.enter(found.function);
    else if (is_starting(frame, throwing))
        python_generators_start(found.function, frame);
    else
        python_generators_resume(found.function, frame);

    py_object *result = next_evaluator(thread, object, throwing);
    if (!is_due())
        return result;
    if (found.flags & FUNCTION_CHANGES_THREAD)
        name_thread_of(object);
    if (!suspends)
        agent.leave(found.function);
    else if (python_frame_has_yielded(frame, result))
        python_generators_suspend(found.function, frame);
    else
        python_generators_finish(found.function, frame);
    return result;
}

/* Runs once for every call: one table look-up, and no call into Python. */
static py_object *on_frame(struct py_thread *thread, py_object *frame, int throwing)
{
    if (unlikely(session_is_over(&countdown) || !is_due() || exceeds_recursion_limit(thread)))
        return next_evaluator(thread, frame, throwing);
    if (unlikely(!is_on(running_stack, __builtin_frame_address(0))) && !has_room())
        return evaluate_deep_frame(thread, frame, throwing);
    union key_value found = python_find_code(python_frame_code((const void *)frame));
    if (found.flags)
        return evaluate_special(thread, frame, throwing, found);

    agent.enter(found.function);
    py_object *result = next_evaluator(thread, frame, throwing);
    if (is_due())
        agent.leave(found.function);
    python_evaluator_check();
    return result;
}

static py_object *pass_on(struct py_thread *thread, py_object *frame, int throwing)
{
    return next_evaluator(thread, frame, throwing);
}

static void hook_bare(bool is_on)
{
    if (is_on)
        install(pass_on);
    else
        py.set_frame_evaluator(interpreter(), next_evaluator);
}

static void hook(void)
{
    if (py.version.minor == 11)
        python_function_versions_skip_short_ones();
    activate();
}

static void unhook(void)
{
    if (is_active)
        deactivate();
    else
        python_profiling.unhook();
}

const struct python_event_source python_evaluator = {hook, unhook, hook_bare};
