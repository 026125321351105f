/*
 * Events from sys.monitoring, in Python 3.12 and later. It serves every thread, needs no frame
 * object, and leaves sys.setprofile and sys.settrace to the program.
 */
#include "runtimes/python/calls.h"
#include "runtimes/python/functions.h"
#include "runtimes/python/set_profile.h"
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

static const void *current_frame(void)
{
    void *holder = py.PyThreadState_Get();
    if (py.version.cframe)
        holder = PYTHON_FIELD(void *, holder, cframe);
    return PYTHON_FIELD(void *, holder, current_frame);
}

static inline __attribute__((always_inline)) void record_python(enum event event, py_object *code)
{
    const struct key_slot *slot = python_find_code(code);
    if (event == EVENT_PY_START)
        agent.enter(slot->function);
    else if (event == EVENT_PY_RESUME)
        python_calls_resume(slot->function, current_frame());
    else if (event == EVENT_PY_YIELD)
        python_calls_suspend(slot->function, current_frame());
    else if (slot->flags & FUNCTION_SUSPENDS)
        python_calls_finish(slot->function, current_frame());
    else
        agent.leave(slot->function);
}

/* Python reports every call here, whatever is called. */
static inline __attribute__((always_inline)) void record_c(enum event event, py_object *callable)
{
    if (callable->type == py.PyFunction_Type)
        return;
    if (callable->type == py.PyMethod_Type)
        callable = ((struct py_bound_method *)callable)->function;

    const struct py_method_definition *definition;
    if (callable->type == py.PyMethodDescr_Type)
        definition = ((struct py_method_descriptor *)callable)->definition;
    else if (callable->type == py.PyCFunction_Type || callable->type == py.PyCMethod_Type)
        definition = ((struct py_c_function *)callable)->definition;
    else
        return;
    (event == EVENT_C_CALL ? agent.enter : agent.leave)(python_find_c(callable, definition));
}

/* The arguments are the code, an offset in it (for EVENT_LINE, a line), and for the C events the
 * callable. None is immortal, so it is returned with no new reference. */
static inline __attribute__((always_inline)) py_object *on_event(enum event event,
                                                                 py_object *const *arguments)
{
    if (session_tick() && session_end_if_finished())
        return py.none;
    if (event == EVENT_C_CALL || event == EVENT_C_RETURN)
        record_c(event, arguments[2]);
    else
        record_python(event, arguments[0]);
    return py.none;
}

static void fire(enum script_probe probe, py_object *const *arguments)
{
    int place = (int)py.PyLong_AsLong(arguments[1]);
    python_fire(probe, arguments[0],
                probe == PROBE_PYTHON_LINE ? place : py.PyCode_Addr2Line(arguments[0], place));
}

/* The same after an attach or under a script, where there is more to do. */
static inline __attribute__((always_inline)) py_object *
on_event_with_extras(enum event event, py_object *const *arguments)
{
    if (session_tick() && session_end_if_finished())
        return py.none;
    bool enters = event == EVENT_PY_START || event == EVENT_PY_RESUME;
    bool leaves = event == EVENT_PY_YIELD || event == EVENT_PY_RETURN;
    if (python_needs.calls && python_calls_thread_is_new())
        python_calls_open_running(enters);

    if (leaves && python_needs.return_probe)
        fire(PROBE_PYTHON_FUNCTION_RETURN, arguments);
    if (event == EVENT_LINE)
        fire(PROBE_PYTHON_LINE, arguments);
    else if (python_needs.calls)
        on_event(event, arguments);
    if (enters && python_needs.entry_probe)
        fire(PROBE_PYTHON_FUNCTION_ENTRY, arguments);
    return py.none;
}

/* One function for each event, so that none tests which it is. */
#define CALLBACK(name, handler, event)                                                             \
    static py_object *name(py_object *self, py_object *const *arguments, size_t count,             \
                           py_object *names)                                                       \
    {                                                                                              \
        (void)self, (void)count, (void)names;                                                      \
        return handler(event, arguments);                                                          \
    }
#define CALLBACKS(name, event)                                                                     \
    CALLBACK(name, on_event, event)                                                                \
    CALLBACK(name##_with_extras, on_event_with_extras, event)

CALLBACKS(on_start, EVENT_PY_START)
CALLBACKS(on_resume, EVENT_PY_RESUME)
CALLBACKS(on_yield, EVENT_PY_YIELD)
CALLBACKS(on_return, EVENT_PY_RETURN)
CALLBACKS(on_c_call, EVENT_C_CALL)
CALLBACKS(on_c_return, EVENT_C_RETURN)
CALLBACK(on_line, on_event_with_extras, EVENT_LINE)

static struct subscription {
    const char *name; /* in sys.monitoring.events */
    const bool *need, *other_need;
    py_vectorcall *callback, *callback_with_extras;
    py_object *callable; /* never freed: it may be running when it is unregistered */
} subscriptions[] = {
#define SUBSCRIPTION(name, need, other_need, callback)                                             \
    {                                                                                              \
        name, &python_needs.need, &python_needs.other_need, callback, callback##_with_extras, NULL \
    }
    SUBSCRIPTION("PY_START", calls, entry_probe, on_start),
    SUBSCRIPTION("PY_RESUME", calls, entry_probe, on_resume),
    SUBSCRIPTION("PY_THROW", calls, entry_probe, on_resume),
    SUBSCRIPTION("PY_YIELD", calls, return_probe, on_yield),
    SUBSCRIPTION("PY_RETURN", calls, return_probe, on_return),
    SUBSCRIPTION("PY_UNWIND", calls, return_probe, on_return),
    SUBSCRIPTION("CALL", c_calls, c_calls, on_c_call),
    SUBSCRIPTION("C_RETURN", c_calls, c_calls, on_c_return),
    SUBSCRIPTION("C_RAISE", c_calls, c_calls, on_c_return),
    {"LINE", &python_needs.line_probe, &python_needs.line_probe, on_line, on_line, NULL},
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
    bool extras = agent.options & (ADAPTER_ATTACHED | ADAPTER_SCRIPT);
    ((struct py_c_function *)subscription->callable)->vectorcall =
        extras ? subscription->callback_with_extras : subscription->callback;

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

const struct python_event_source python_monitoring = {hook, unhook};
