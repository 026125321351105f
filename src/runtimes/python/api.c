#include "runtimes/python/api.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtimes/imports.h"
#include "runtimes/session.h"

#define RESOLVE(module, imports)                                                                   \
    imports_resolve(module, imports, sizeof(imports) / sizeof *(imports))

struct python_api py;

static bool find_version(long major, long minor)
{
    static const struct python_version versions[] = PYTHON_VERSIONS;
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++) {
        if (major == 3 && versions[i].minor == minor) {
            py.version = versions[i];
            return true;
        }
    }
    return false;
}

/* Returns the name of a missing symbol, or NULL. */
static const char *resolve(void *module)
{
#define IMPORT_FUNCTION(result, name, parameters) {#name, &py.name},
#define IMPORT_TYPE(name)                         {#name, &py.name},
    static const struct import common[] = {
        {"_Py_NoneStruct", &py.none}, PYTHON_FUNCTIONS(IMPORT_FUNCTION) PYTHON_TYPES(IMPORT_TYPE)};
    static const struct import older[] = {
        {"_PyThreadState_UncheckedGet", &py.current_thread_or_null},
        {"_PyInterpreterState_GetEvalFrameFunc", &py.get_frame_evaluator},
        {"_PyInterpreterState_SetEvalFrameFunc", &py.set_frame_evaluator},
    };

    const char *missing = RESOLVE(module, common);
    return missing || py.version.minor >= 12 ? missing : RESOLVE(module, older);
}

/* These builds begin every object with other fields. */
static const char *unsupported_build(void *module)
{
    if (imports_optional(module, "_Py_DecRefShared"))
        return "free-threaded";
    const struct py_type *type = imports_optional(module, "PyType_Type");
    return type && type->object.type != type ? "reference-tracing" : NULL;
}

bool python_api_load(char *problem, size_t size)
{
    void *module = imports_find_module("Py_GetVersion");
    if (!module) {
        snprintf(problem, size,
                 "Python's functions were not measured: it does not tell its version.");
        return false;
    }
    const char *(*get_version)(void) = imports_optional(module, "Py_GetVersion");
    char *dot;
    long major = strtol(get_version(), &dot, 10);
    long minor = *dot == '.' ? strtol(dot + 1, NULL, 10) : 0;
    if (!find_version(major, minor)) {
        snprintf(problem, size,
                 "Python %ld.%ld is not supported, so its functions were not measured. "
                 "calltime supports CPython " PYTHON_VERSION_RANGE ".",
                 major, minor);
        return false;
    }
    const char *build = unsupported_build(module);
    if (build) {
        snprintf(problem, size,
                 "The %s build of Python is not supported, so its functions were not measured. "
                 "calltime supports the default build.",
                 build);
        return false;
    }
    const char *missing = resolve(module);
    if (missing)
        snprintf(problem, size, "Python's functions were not measured: this build lacks %s.",
                 missing);
    return !missing;
}

struct python_work python_work_begin(void)
{
    struct python_work work;
    agent.begin_own_work();
    py.PyErr_Fetch(&work.type, &work.value, &work.traceback);
    return work;
}

void python_work_end(struct python_work work)
{
    py.PyErr_Restore(work.type, work.value, work.traceback);
    agent.end_own_work();
}

const char *python_text(py_object *string)
{
    /* This gives back the bytes of a file name that was not UTF-8. */
    py_object *bytes =
        string ? py.PyUnicode_AsEncodedString(string, "utf-8", "surrogateescape") : NULL;
    const char *text = session_intern(bytes ? py.PyBytes_AsString(bytes) : "?");
    py.Py_DecRef(bytes);
    py.PyErr_Clear();
    return text;
}

const char *python_text_attribute(py_object *object, const char *name)
{
    py_object *value = py.PyObject_GetAttrString(object, name);
    const char *text = python_text(value);
    py.Py_DecRef(value);
    return text;
}

long python_integer_attribute(py_object *object, const char *name)
{
    py_object *value = py.PyObject_GetAttrString(object, name);
    long number = value ? py.PyLong_AsLong(value) : 0;
    py.Py_DecRef(value);
    py.PyErr_Clear();
    return number;
}
