#include "runtimes/python/gc.h"

#include <string.h>

#include "runtimes/session.h"

static py_object *callbacks, *callback;
static uint32_t function;

py_object *python_gc_module(void)
{
    static py_object *module;
    if (module)
        return module;
    py_object *modules = py.PyImport_GetModuleDict();
    bool was_imported = py.PyDict_GetItemString(modules, "gc");
    module = py.PyImport_ImportModuleLevel("gc", NULL, NULL, NULL, 0);
    if (module && !was_imported)
        py.PyDict_DelItemString(modules, "gc");
    py.PyErr_Clear();
    return module;
}

static void fire(enum script_probe probe, py_object *details, const char *key)
{
    py_object *value = py.PyDict_GetItemString(details, key);
    agent.script->fire(probe, (uint64_t[]){value ? py.PyLong_AsLong(value) : 0});
}

static py_object *on_collection(py_object *self, py_object *const *arguments, ssize_t count)
{
    (void)self;
    /* The program can reach this function, and call it with anything. */
    const char *phase = count == 2 ? py.PyUnicode_AsUTF8(arguments[0]) : NULL;
    bool scripted = agent.options & ADAPTER_SCRIPT;
    if (phase && !strcmp(phase, "start")) {
        agent.enter(function);
        if (scripted)
            fire(PROBE_PYTHON_GC_START, arguments[1], "generation");
    } else if (phase) {
        if (scripted)
            fire(PROBE_PYTHON_GC_DONE, arguments[1], "collected");
        agent.leave(function);
        /* Removing this entry would make Python skip the next one. */
        if (py.PyList_Size(callbacks) == 1)
            session_poll(&(int){0});
    }
    py.PyErr_Clear();
    py.Py_IncRef(py.none);
    return py.none;
}

void python_gc_hook(void)
{
    static const struct py_method_definition definition = {"calltime", on_collection,
                                                           METHOD_FASTCALL, NULL};
    if (!session_wants_calls() && !session_probe_enabled(PROBE_PYTHON_GC_START) &&
        !session_probe_enabled(PROBE_PYTHON_GC_DONE))
        return;

    struct definition_request request = {
        .type = DEFINITION_GC,
        .module = BUILT_IN_MODULE,
        .name = COLLECTION_NAME,
        .always_timed = true,
    };
    function = session_wants_calls() ? session_define(request, 0) : 0;
    if (!callback)
        callback = py.PyCFunction_NewEx(&definition, NULL, NULL);
    if (!callbacks && python_gc_module())
        callbacks = py.PyObject_GetAttrString(python_gc_module(), "callbacks");
    if (!callback || !callbacks || py.PyList_Append(callbacks, callback) < 0)
        session_note("Python's garbage collections were not measured.");
    py.PyErr_Clear();
}

void python_gc_unhook(void)
{
    for (ssize_t i = callbacks ? py.PyList_Size(callbacks) : 0; i-- > 0;)
        if (py.PyList_GetItem(callbacks, i) == callback)
            py.PyList_SetSlice(callbacks, i, i + 1, NULL);
}
