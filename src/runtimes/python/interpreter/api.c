#include "runtimes/python/interpreter/api.h"

#include <stdio.h>
#include <stdlib.h>

#include "runtimes/imports.h"
#include "runtimes/session.h"

#define RESOLVE(module, imports)                                                                   \
    imports_resolve(module, imports, sizeof(imports) / sizeof *(imports))

#define MAX_HEADER_WORDS 8

struct python_api py;
static __thread unsigned work_depth;

static struct python_version find_version(int minor)
{
    static const struct python_version versions[] = PYTHON_VERSIONS;
    for (size_t i = 0; i < sizeof versions / sizeof *versions; i++)
        if (versions[i].minor == minor)
            return versions[i];
    return (struct python_version){.minor = minor};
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
        {"_PyEval_EvalFrameDefault", &py.default_frame_evaluator},
        {"_PyInterpreterState_GetEvalFrameFunc", &py.get_frame_evaluator},
        {"_PyInterpreterState_SetEvalFrameFunc", &py.set_frame_evaluator},
        PYTHON_OLDER_FUNCTIONS(IMPORT_FUNCTION)};

    py.stop_the_world = imports_optional(module, "_PyEval_StopTheWorld");
    py.start_the_world = imports_optional(module, "_PyEval_StartTheWorld");
    py.PyVectorcall_Function = imports_optional(module, "PyVectorcall_Function");
    py.PyType_GetDict = imports_optional(module, "PyType_GetDict");
    py.is_free_threaded = imports_optional(module, "_Py_DecRefShared");
    const char *missing = RESOLVE(module, common);
    return missing || py.version.minor >= 12 ? missing : RESOLVE(module, older);
}

/* The type of `type` is itself, which shows where a header ends. Returns 0 if it does not. */
static size_t find_header_size(void)
{
    for (size_t word = 1; word < MAX_HEADER_WORDS; word++)
        if (((py_object **)py.PyType_Type)[word] == py.PyType_Type)
            return (word + 1) * sizeof(void *);
    return 0;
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
    if (major != 3 || minor < PYTHON_OLDEST_VERSION) {
        snprintf(problem, size,
                 "Python %ld.%ld is not supported, so its functions were not measured. "
                 "calltime supports CPython 3.%d to 3.%d.",
                 major, minor, PYTHON_OLDEST_VERSION, PYTHON_NEWEST_VERSION);
        return false;
    }
    py.version = find_version(minor);
    const char *missing = resolve(module);
    if (!missing && !(py.header_size = find_header_size()))
        missing = "the usual header on its objects";
    if (missing)
        snprintf(problem, size, "Python's functions were not measured: this build lacks %s.",
                 missing);
    return !missing;
}

static bool is_layout_of_type(py_object *object)
{
    const struct py_type *type = PYTHON_BODY(py_type, object);
    return type->destroy == py.PyType_GetSlot(object, SLOT_DESTROY) &&
           type->methods == py.PyType_GetSlot(object, SLOT_METHODS) &&
           type->members == py.PyType_GetSlot(object, SLOT_MEMBERS) &&
           type->initialize == py.PyType_GetSlot(object, SLOT_INITIALIZE) &&
           type->allocate == py.PyType_GetSlot(object, SLOT_ALLOCATE);
}

/* Each field is compared with what a public function says of it before anything is read through it.
 * The method is type.mro, and `bound` is the same for `object`. */
static bool is_layout_of_method(py_object *method, py_object *bound)
{
    if (!method || !bound || python_type_of(method) != py.PyMethodDescr_Type ||
        python_type_of(bound) != py.PyCFunction_Type)
        return false;
    const struct py_method_descriptor *descriptor = PYTHON_BODY(py_method_descriptor, method);
    const struct py_c_function *function = PYTHON_BODY(py_c_function, bound);
    return descriptor->owner == py.PyType_Type && function->self == py.PyCFunction_GetSelf(bound) &&
           function->definition == descriptor->definition &&
           function->definition->function == py.PyCFunction_GetFunction(bound) &&
           function->vectorcall == py.PyVectorcall_Function(bound);
}

bool python_api_check_layout(void)
{
    py_object *method = py.PyObject_GetAttrString(py.PyType_Type, "mro");
    py_object *bound = py.PyObject_GetAttrString(py.PyBaseObject_Type, "mro");
    py_object *mro = py.PyObject_GetAttrString(py.PyType_Type, "__mro__");
    bool agrees = py.PyVectorcall_Function && is_layout_of_type(py.PyType_Type) &&
                  PYTHON_BODY(py_type, py.PyType_Type)->mro == mro &&
                  is_layout_of_method(method, bound);
    py.Py_DecRef(method);
    py.Py_DecRef(bound);
    py.Py_DecRef(mro);
    py.PyErr_Clear();
    return agrees;
}

bool python_has_one_reference(const py_object *object)
{
    const struct py_free_threaded_header *header = (const void *)object;
    if (py.is_free_threaded)
        return header->local_references + (header->shared_references >> 2) == 1;
    /* From 3.12 the count is the lower half of its word. */
    return (uint32_t)((const intptr_t *)((const char *)object + py.header_size))[-2] == 1;
}

struct python_work python_work_begin(void)
{
    struct python_work work;
    agent.begin_own_work();
    work_depth++;
    py.PyErr_Fetch(&work.type, &work.value, &work.traceback);
    return work;
}

void python_work_end(struct python_work work)
{
    py.PyErr_Restore(work.type, work.value, work.traceback);
    work_depth--;
    agent.end_own_work();
}

bool python_is_at_work(void)
{
    return work_depth;
}

const char *python_text(py_object *string)
{
    const char *text = string ? py.PyUnicode_AsUTF8(string) : NULL;
    if (text)
        return text;
    py.PyErr_Clear();
    /* This gives back the bytes of a file name that was not UTF-8. */
    py_object *bytes =
        string ? py.PyUnicode_AsEncodedString(string, "utf-8", "surrogateescape") : NULL;
    text = session_intern(bytes ? py.PyBytes_AsString(bytes) : "?");
    py.Py_DecRef(bytes);
    py.PyErr_Clear();
    return text;
}

const char *python_text_attribute(py_object *object, const char *name)
{
    py_object *value = py.PyObject_GetAttrString(object, name);
    const char *text = session_intern(python_text(value));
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
