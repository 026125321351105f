/*
 * Events from sys.monitoring, in Python 3.12 and later. It serves every thread, needs no frame
 * object, and leaves sys.setprofile and sys.settrace to the program.
 */
#include "runtimes/python/calls.h"
#include "runtimes/python/functions.h"
#include "runtimes/python/generators.h"
#include "runtimes/python/interpreter/set_profile.h"
#include "runtimes/python/needs.h"
#include "runtimes/python/threads.h"
#include "runtimes/session.h"

/* 0, 1, 2 and 5 are set aside for debuggers, coverage, cProfile and optimizers. */
enum {
    FIRST_FREE_TOOL = 3,
    LAST_FREE_TOOL = 4,
    NO_TOOL = -1
};

enum event {
    EVENT_PY_START,
    EVENT_PY_RESUME,
    EVENT_PY_YIELD,
    EVENT_PY_RETURN,
    EVENT_C_CALL,
    EVENT_C_RETURN,
    EVENT_LINE,
};

static int tool = NO_TOOL;
static int countdown; /* of the short path, which runs under the interpreter's lock */

static const void *current_frame(void)
{
    if (py.version.minor > PYTHON_NEWEST_VERSION)
        return py.PyEval_GetFrame(); /* slower, since it makes a frame object */
    void *holder = py.PyThreadState_Get();
    if (py.version.cframe)
        holder = PYTHON_FIELD(void *, holder, cframe);
    return PYTHON_FIELD(void *, holder, current_frame);
}

static inline __attribute__((always_inline)) void record_python(enum event event, py_object *code)
{
    union key_value found = python_find_code(code);
    if (event == EVENT_PY_RETURN && found.flags & FUNCTION_CHANGES_THREAD)
        python_threads_on_change(NULL);
    if (event == EVENT_PY_START && found.flags & FUNCTION_SUSPENDS)
        python_generators_start(found.function, current_frame());
    else if (event == EVENT_PY_START)
        agent.enter(found.function);
    else if (event == EVENT_PY_RESUME)
        python_generators_resume(found.function, current_frame());
    else if (event == EVENT_PY_YIELD)
        python_generators_suspend(found.function, current_frame());
    else if (found.flags & FUNCTION_SUSPENDS)
        python_generators_finish(found.function, current_frame());
    else
        agent.leave(found.function);
}

/* Python reports every call here, whatever is called. */
static inline __attribute__((always_inline)) void record_c(enum event event, py_object *callable)
{
    if (python_type_of(callable) == py.PyFunction_Type)
        return;
    if (python_type_of(callable) == py.PyMethod_Type)
        callable = PYTHON_BODY(py_bound_method, callable)->function;

    py_object *type = python_type_of(callable);
    const struct py_method_definition *definition;
    if (type == py.PyMethodDescr_Type)
        definition = PYTHON_BODY(py_method_descriptor, callable)->definition;
    else if (type == py.PyCFunction_Type || type == py.PyCMethod_Type)
        definition = PYTHON_BODY(py_c_function, callable)->definition;
    else
        return;
    (event == EVENT_C_CALL ? agent.enter : agent.leave)(python_find_c(callable, definition));
}

static void fire(enum script_probe probe, py_object *const *arguments)
{
    int place = (int)py.PyLong_AsLong(arguments[1]);
    python_fire(probe, arguments[0],
                probe == PROBE_PYTHON_LINE ? place : py.PyCode_Addr2Line(arguments[0], place));
}

static __attribute__((noinline)) void record_with_extras(enum event event,
                                                         py_object *const *arguments)
{
    bool enters = event == EVENT_PY_START || event == EVENT_PY_RESUME;
    bool leaves = event == EVENT_PY_YIELD || event == EVENT_PY_RETURN;
    if (!python_calls_catch_up(enters))
        return;

    if (leaves && python_needs.return_probe)
        fire(PROBE_PYTHON_FUNCTION_RETURN, arguments);
    if (event == EVENT_LINE)
        fire(PROBE_PYTHON_LINE, arguments);
    else if ((enters || leaves) && python_needs.calls)
        record_python(event, arguments[0]);
    else if (python_needs.c_calls)
        record_c(event, arguments[2]);
    if (enters && python_needs.entry_probe)
        fire(PROBE_PYTHON_FUNCTION_ENTRY, arguments);
}

/* The arguments are the code, an offset in it (for EVENT_LINE, a line), and for the C events the
 * callable. */
static inline __attribute__((always_inline)) void on_event(enum event event,
                                                           py_object *const *arguments)
{
    if (python_calls_may_lag() || event == EVENT_LINE)
        record_with_extras(event, arguments);
    else if (session_is_over(&countdown))
        return;
    else if (event == EVENT_C_CALL || event == EVENT_C_RETURN)
        record_c(event, arguments[2]);
    else
        record_python(event, arguments[0]);
}

/* Each event has its own function, so that none tests which it is. None is immortal, so it is
 * returned with no new reference. */
#define CALLBACK(name, event)                                                                      \
    static py_object *name(py_object *self, py_object *const *arguments, size_t count,             \
                           py_object *names)                                                       \
    {                                                                                              \
        (void)self, (void)count, (void)names;                                                      \
        on_event(event, arguments);                                                                \
        return py.none;                                                                            \
    }

CALLBACK(on_start, EVENT_PY_START)
CALLBACK(on_resume, EVENT_PY_RESUME)
CALLBACK(on_yield, EVENT_PY_YIELD)
CALLBACK(on_return, EVENT_PY_RETURN)
CALLBACK(on_c_call, EVENT_C_CALL)
CALLBACK(on_c_return, EVENT_C_RETURN)
CALLBACK(on_line, EVENT_LINE)

static struct subscription {
    const char *name; /* in sys.monitoring.events */
    const bool *need, *other_need;
    py_vectorcall *callback;
    py_object *callable; /* never freed: it may be running when it is unregistered */
} subscriptions[] = {
    {"PY_START", &python_needs.calls, &python_needs.entry_probe, on_start, NULL},
    {"PY_RESUME", &python_needs.calls, &python_needs.entry_probe, on_resume, NULL},
    {"PY_THROW", &python_needs.calls, &python_needs.entry_probe, on_resume, NULL},
    {"PY_YIELD", &python_needs.calls, &python_needs.return_probe, on_yield, NULL},
    {"PY_RETURN", &python_needs.calls, &python_needs.return_probe, on_return, NULL},
    {"PY_UNWIND", &python_needs.calls, &python_needs.return_probe, on_return, NULL},
    {"CALL", &python_needs.c_calls, &python_needs.allocations, on_c_call, NULL},
    {"C_RETURN", &python_needs.c_calls, &python_needs.allocations, on_c_return, NULL},
    {"C_RAISE", &python_needs.c_calls, &python_needs.allocations, on_c_return, NULL},
    {"LINE", &python_needs.line_probe, &python_needs.line_probe, on_line, NULL},
};

static bool succeeded(py_object *result)
{
    py.Py_DecRef(result);
    py.PyErr_Clear();
    return result != NULL;
}

static py_object *do_nothing(py_object *self, py_object *arguments)
{
    (void)self, (void)arguments;
    return py.none;
}

/* Returns the event's bit. The callback takes the place of the built-in function's own way of
 * calling, which would check the arguments and the recursion limit at every event. */
static long subscribe(py_object *monitoring, py_object *events, struct subscription *subscription)
{
    static const struct py_method_definition definition = {"calltime", do_nothing, METHOD_FASTCALL,
                                                           NULL};
    if (!subscription->callable)
        subscription->callable = py.PyCFunction_NewEx(&definition, NULL, NULL);
    if (!subscription->callable)
        return 0;
    PYTHON_BODY(py_c_function, subscription->callable)->vectorcall = subscription->callback;

    long bit = python_integer_attribute(events, subscription->name);
    py_object *result = py.PyObject_CallMethod(monitoring, "register_callback", "ilO", tool, bit,
                                               subscription->callable);
    return succeeded(result) ? bit : 0;
}

static bool claim_tool(py_object *monitoring)
{
    for (tool = LAST_FREE_TOOL; tool >= FIRST_FREE_TOOL; tool--)
        if (succeeded(py.PyObject_CallMethod(monitoring, "use_tool_id", "is", tool, "calltime")))
            return true;
    tool = NO_TOOL;
    return false;
}

static void hook(void)
{
    py_object *monitoring = py.PySys_GetObject("monitoring");
    if (!monitoring || !claim_tool(monitoring)) {
        session_note("Python's functions were not measured: the program uses both of the free "
                     "tool identifiers of sys.monitoring.");
        return;
    }
    if (python_needs.c_calls || python_needs.allocations)
        python_set_profile_intercept(NULL);
    long wanted = 0;
    py_object *events = py.PyObject_GetAttrString(monitoring, "events");
    for (size_t i = 0; events && i < sizeof subscriptions / sizeof *subscriptions; i++)
        if (*subscriptions[i].need || *subscriptions[i].other_need)
            wanted |= subscribe(monitoring, events, &subscriptions[i]);
    py.Py_DecRef(events);
    succeeded(py.PyObject_CallMethod(monitoring, "set_events", "il", tool, wanted));
}

static void unhook(void)
{
    py_object *monitoring = py.PySys_GetObject("monitoring");
    if (monitoring && tool != NO_TOOL) {
        succeeded(py.PyObject_CallMethod(monitoring, "set_events", "ii", tool, 0));
        succeeded(py.PyObject_CallMethod(monitoring, "free_tool_id", "i", tool));
    }
    tool = NO_TOOL;
}

const struct python_event_source python_monitoring = {hook, unhook, NULL};
