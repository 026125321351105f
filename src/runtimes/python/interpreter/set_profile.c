#include "runtimes/python/interpreter/set_profile.h"

#include <string.h>

static py_object *(*set_profile)(py_object *module, py_object *function);
static trace_function *call_programs_function; /* Python's own, the same for every thread */
static void (*after_set_profile)(struct py_thread *);

static __thread bool filtering;
static __thread unsigned open_c_calls;

static int on_event(py_object *data, py_object *frame, int event, py_object *argument)
{
    if (event == TRACE_C_CALL) {
        open_c_calls++;
    } else if (event == TRACE_C_RETURN || event == TRACE_C_EXCEPTION) {
        if (!open_c_calls)
            return 0;
        open_c_calls--;
    }
    return call_programs_function(data, frame, event, argument);
}

static py_object *on_set_profile(py_object *module, py_object *function)
{
    struct py_thread *thread = py.PyThreadState_Get();
    if (!PYTHON_FIELD(py_object *, thread, c_profileobj)) {
        filtering = true;
        open_c_calls = 0;
    }
    py_object *result = set_profile(module, function);
    if (result && filtering && PROFILE_FUNCTION(thread)) {
        call_programs_function = PROFILE_FUNCTION(thread);
        PROFILE_FUNCTION(thread) = on_event;
    }
    if (after_set_profile)
        after_set_profile(thread);
    return result;
}

void python_set_profile_intercept(void (*afterwards)(struct py_thread *))
{
    py_object *function = py.PySys_GetObject("setprofile");
    if (set_profile || !py.version.c_profilefunc || !function ||
        python_type_of(function) != py.PyCFunction_Type)
        return;
    /* The table of sys's functions is not constant. */
    struct py_method_definition *definition =
        (void *)PYTHON_BODY(py_c_function, function)->definition;
    if (strcmp(definition->name, "setprofile") != 0)
        return;
    after_set_profile = afterwards;
    set_profile = definition->function;
    definition->function = on_set_profile;
}
