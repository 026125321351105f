#include "runtimes/python/built_ins.h"

#include <dlfcn.h>
#include <string.h>

#include "runtimes/imports.h"
#include "runtimes/python/wrappers.h"

static py_vectorcall *call_import_function;

static void visit_items(py_object *list, void (*visit)(py_object *))
{
    for (ssize_t i = 0; list && i < py.PyList_Size(list); i++)
        visit(py.PyList_GetItem(list, i));
    py.Py_DecRef(list);
}

static void wrap_member(py_object *member)
{
    if (python_wrappers_wrap(member) || python_type_of(member) != py.PyStaticMethod_Type)
        return;
    py_object *function = py.PyObject_GetAttrString(member, "__func__");
    if (function)
        python_wrappers_wrap(function);
    py.Py_DecRef(function);
}

static void wrap_type(py_object *type)
{
    if (!PYTHON_BODY(py_type, type)->methods)
        return;
    py_object *own = py.PyType_GetDict ? py.PyType_GetDict(type) : NULL;
    py_object *members = own ?: PYTHON_BODY(py_type, type)->dict;
    if (members)
        visit_items(py.PyDict_Values(members), wrap_member);
    py.Py_DecRef(own);
}

/* Classes that are written in Python are many, and have no C types below them. */
static void wrap_family(py_object *type)
{
    if (!PYTHON_BODY(py_type, type)->methods && py.PyType_GetFlags(type) & TYPE_ON_HEAP)
        return;
    wrap_type(type);
    visit_items(py.PyObject_CallMethod(py.PyType_Type, "__subclasses__", "O", type), wrap_family);
}

static bool is_instance(py_object *object, py_object *type)
{
    /* A static type has no type of its own until it has been made ready. */
    return python_type_of(object) && py.PyType_IsSubtype(python_type_of(object), type);
}

static void wrap_function_or_type(py_object *object)
{
    if (!python_wrappers_wrap(object) && is_instance(object, py.PyType_Type))
        wrap_type(object);
}

/* Returns the object, which may be NULL. */
static py_object *wrap_new(py_object *object)
{
    if (!object || python_wrappers_wrap(object))
        return object;
    struct python_work work = python_work_begin();
    if (is_instance(object, py.PyModule_Type))
        visit_items(py.PyDict_Values(py.PyModule_GetDict(object)), wrap_function_or_type);
    else
        wrap_function_or_type(object);
    python_work_end(work);
    return object;
}

/* X(name): each takes at most four words, and returns what it has made. */
#define MAKERS(X)                                                                                  \
    X(PyCFunction_New)                                                                             \
    X(PyCFunction_NewEx)                                                                           \
    X(PyCMethod_New)                                                                               \
    X(PyDescr_NewMethod)                                                                           \
    X(PyModule_Create2)                                                                            \
    X(PyModule_FromDefAndSpec2)                                                                    \
    X(PyModule_FromSlotsAndSpec)                                                                   \
    X(PyType_FromMetaclass)                                                                        \
    X(PyType_FromModuleAndSpec)                                                                    \
    X(PyType_FromSlots)                                                                            \
    X(PyType_FromSpec)                                                                             \
    X(PyType_FromSpecWithBases)

/* X(name, object): each takes at most two words, fills in one of them, and returns 0. */
#define FILLERS(X)                                                                                 \
    X(PyModule_AddFunctions, first)                                                                \
    X(PyModule_AddType, second)                                                                    \
    X(PyType_Ready, first)

#define MAKER_STAND_IN(name)                                                                       \
    static py_object *(*real_##name)(void *, void *, void *, void *);                              \
    static py_object *on_##name(void *first, void *second, void *third, void *fourth)              \
    {                                                                                              \
        return wrap_new(real_##name(first, second, third, fourth));                                \
    }
#define FILLER_STAND_IN(name, object)                                                              \
    static int (*real_##name)(void *, void *);                                                     \
    static int on_##name(void *first, void *second)                                                \
    {                                                                                              \
        int status = real_##name(first, second);                                                   \
        if (status == 0)                                                                           \
            wrap_new(object);                                                                      \
        return status;                                                                             \
    }
#define ORIGINAL(name, ...)    {#name, &real_##name},
#define REPLACEMENT(name, ...) {#name, on_##name},

MAKERS(MAKER_STAND_IN)
FILLERS(FILLER_STAND_IN)

static const struct import originals[] = {MAKERS(ORIGINAL) FILLERS(ORIGINAL)};
enum {
    STAND_INS = sizeof originals / sizeof *originals
};
static struct import replacements[STAND_INS] = {MAKERS(REPLACEMENT) FILLERS(REPLACEMENT)};
static size_t replacement_count; /* those that this version has are moved to the front */

/* The libraries that a module has brought with it come after it. */
static void stand_in_from(void *module)
{
    imports_replace_from(module, py.Py_IncRef, replacements, replacement_count);
}

/* Python looks up an extension's first function between loading it and running it. */
static void *on_dlsym(void *module, const char *symbol)
{
    if (module != RTLD_DEFAULT && module != RTLD_NEXT &&
        (!strncmp(symbol, "PyInit", strlen("PyInit")) ||
         !strncmp(symbol, "PyModExport", strlen("PyModExport"))))
        stand_in_from(module);
    return dlsym(module, symbol);
}

static void watch_extensions(void)
{
    void *interpreter = imports_find_module("Py_GetVersion");
    for (size_t i = 0; i < STAND_INS; i++)
        if (!imports_resolve(interpreter, &originals[i], 1))
            replacements[replacement_count++] = replacements[i];
    stand_in_from(dlopen(NULL, RTLD_LAZY));
    imports_replace(py.Py_IncRef, "dlsym", on_dlsym);
}

/* The one argument is the module. Its own functions were made by the interpreter. */
static py_object *on_exec_dynamic(py_object *callable, py_object *const *arguments, size_t count,
                                  py_object *names)
{
    py_object *result = call_import_function(callable, arguments, count, names);
    if (result)
        wrap_new(arguments[0]);
    return result;
}

static py_object *on_exec_builtin(py_object *callable, py_object *const *arguments, size_t count,
                                  py_object *names)
{
    py_object *result = on_exec_dynamic(callable, arguments, count, names);
    struct python_work work = python_work_begin();
    wrap_family(py.PyBaseObject_Type);
    python_work_end(work);
    return result;
}

static void watch_import_function(const char *name, py_vectorcall *replacement)
{
    py_object *module = py.PyDict_GetItemString(py.PyImport_GetModuleDict(), "_imp");
    py_object *function =
        module ? py.PyDict_GetItemString(py.PyModule_GetDict(module), name) : NULL;
    if (!function || python_type_of(function) != py.PyCFunction_Type)
        return;
    call_import_function = PYTHON_BODY(py_c_function, function)->vectorcall;
    PYTHON_BODY(py_c_function, function)->vectorcall = replacement;
}

void python_built_ins_wrap(py_object *gc_module)
{
    python_wrappers_install();
    visit_items(py.PyObject_CallMethod(gc_module, "get_objects", NULL), wrap_member);
    wrap_family(py.PyBaseObject_Type);
    py.PyErr_Clear();
    watch_import_function("exec_builtin", on_exec_builtin);
    watch_import_function("exec_dynamic", on_exec_dynamic);
    watch_extensions();
}
