#include "runtimes/python/running_calls.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtimes/python/functions.h"
#include "runtimes/python/interpreter/lines.h"
#include "runtimes/session.h"

/* The functions that a thread is in, outermost first. */
struct stack {
    uint32_t *functions;
    size_t depth;
};

/* The thread keeps its frames alive, so no reference is held. */
static py_object *caller_of(py_object *frame)
{
    py_object *caller = py.PyFrame_GetBack(frame);
    py.Py_DecRef(caller);
    return caller;
}

static struct stack read_stack(py_object *innermost)
{
    size_t depth = 0;
    for (py_object *frame = innermost; frame; frame = caller_of(frame))
        depth++;
    struct stack stack = {depth ? calloc(depth, sizeof *stack.functions) : NULL, depth};
    if (!stack.functions)
        return (struct stack){0};
    for (py_object *frame = innermost; frame && depth > 0; frame = caller_of(frame)) {
        py_object *code = py.PyFrame_GetCode(frame);
        stack.functions[--depth] = python_find_code(code).function;
        py.Py_DecRef(code);
    }
    return stack;
}

void python_running_calls_open(bool skip_innermost)
{
    struct python_work work = python_work_begin();
    struct stack stack = read_stack(py.PyEval_GetFrame());
    python_work_end(work);
    for (size_t i = 0; i + skip_innermost < stack.depth; i++)
        agent.resume(stack.functions[i], NULL);
    free(stack.functions);
}

/* The kernel numbers a thread's CPU clock after the thread: ~tid, and then three bits of kind. */
static int32_t system_id(pthread_t thread)
{
    clockid_t clock;
    return pthread_getcpuclockid(thread, &clock) == 0 ? ~(clock >> 3) : 0;
}

static void report_thread(struct py_thread *thread)
{
    py_object *frame = py.PyThreadState_GetFrame(thread);
    struct stack stack = read_stack(frame);
    py.Py_DecRef(frame);
    if (stack.depth) {
        int32_t tid = system_id(PYTHON_FIELD(pthread_t, thread, thread_id));
        session_report_running(tid, stack.functions, stack.depth);
        python_lines_show(tid, thread);
    }
    free(stack.functions);
}

/* Making a frame object can start a collection up to 3.11, and a finalizer could then let other
 * threads run and end. Returns whether collections were enabled. */
static bool enable_collections(py_object *gc_module, bool enabled)
{
    py_object *before = py.PyObject_CallMethod(gc_module, "isenabled", NULL);
    bool was_enabled = before && py.PyLong_AsLong(before);
    py.Py_DecRef(before);
    py.Py_DecRef(py.PyObject_CallMethod(gc_module, enabled ? "enable" : "disable", NULL));
    py.PyErr_Clear();
    return was_enabled;
}

void python_running_calls_report(py_object *gc_module)
{
    if (!py.version.thread_id || (py.is_free_threaded && !py.stop_the_world))
        return;
    void *interpreter = py.PyInterpreterState_Main();
    bool collects = py.version.minor < 12 && enable_collections(gc_module, false);
    if (py.is_free_threaded)
        py.stop_the_world(interpreter);
    for (struct py_thread *thread = py.PyInterpreterState_ThreadHead(interpreter); thread;
         thread = py.PyThreadState_Next(thread))
        report_thread(thread);
    if (py.is_free_threaded)
        py.start_the_world(interpreter);
    if (collects)
        enable_collections(gc_module, true);
}
