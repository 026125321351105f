/* The part of CPython's C interface that the adapter uses, found in the running process. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "runtimes/python/interpreter/layout.h"

typedef struct py_object py_object;
typedef py_object *py_frame_evaluator(struct py_thread *thread, py_object *frame, int throwing);
typedef int trace_function(py_object *data, py_object *frame, int event, py_object *argument);
typedef int py_audit_hook(const char *event, py_object *arguments, void *data);

/* X(result, name, parameters) */
#define PYTHON_FUNCTIONS(X)                                                                        \
    X(char *, PyBytes_AsString, (py_object *))                                                     \
    X(py_object *, PyCFunction_NewEx, (const struct py_method_definition *, void *, void *))       \
    X(void *, PyCFunction_GetFunction, (py_object *))                                              \
    X(py_object *, PyCFunction_GetSelf, (py_object *))                                             \
    X(int, PyCode_Addr2Line, (py_object *, int))                                                   \
    X(void, PyDict_Clear, (py_object *))                                                           \
    X(int, PyDict_DelItemString, (py_object *, const char *))                                      \
    X(py_object *, PyDict_GetItemString, (py_object *, const char *))                              \
    X(py_object *, PyDict_New, (void))                                                             \
    X(int, PyDict_SetItemString, (py_object *, const char *, py_object *))                         \
    X(py_object *, PyDict_Values, (py_object *))                                                   \
    X(void, PyErr_Clear, (void))                                                                   \
    X(void, PyErr_Fetch, (py_object **, py_object **, py_object **))                               \
    X(void, PyErr_Restore, (py_object *, py_object *, py_object *))                                \
    X(py_object *, PyEval_GetBuiltins, (void))                                                     \
    X(py_object *, PyEval_GetFrame, (void))                                                        \
    X(void, PyEval_RestoreThread, (struct py_thread *))                                            \
    X(struct py_thread *, PyEval_SaveThread, (void))                                               \
    X(py_object *, PyFrame_GetBack, (py_object *))                                                 \
    X(py_object *, PyFrame_GetCode, (py_object *))                                                 \
    X(int, PyFrame_GetLineNumber, (py_object *))                                                   \
    X(int, PyGILState_Check, (void))                                                               \
    X(int, PyGILState_Ensure, (void))                                                              \
    X(void, PyGILState_Release, (int))                                                             \
    X(py_object *, PyImport_GetModuleDict, (void))                                                 \
    X(py_object *, PyImport_ImportModuleLevel, (const char *, void *, void *, void *, int))        \
    X(void *, PyInterpreterState_Get, (void))                                                      \
    X(void *, PyInterpreterState_Main, (void))                                                     \
    X(struct py_thread *, PyInterpreterState_ThreadHead, (void *))                                 \
    X(int, PyList_Append, (py_object *, py_object *))                                              \
    X(py_object *, PyList_GetItem, (py_object *, ssize_t))                                         \
    X(int, PyList_SetSlice, (py_object *, ssize_t, ssize_t, py_object *))                          \
    X(ssize_t, PyList_Size, (py_object *))                                                         \
    X(long, PyLong_AsLong, (py_object *))                                                          \
    X(py_object *, PyMapping_GetItemString, (py_object *, const char *))                           \
    X(py_object *, PyModule_GetDict, (py_object *))                                                \
    X(py_object *, PyObject_CallMethod, (py_object *, const char *, const char *, ...))            \
    X(py_object *, PyObject_CallNoArgs, (py_object *))                                             \
    X(py_object *, PyObject_GetAttrString, (py_object *, const char *))                            \
    X(py_object *, PyRun_StringFlags, (const char *, int, py_object *, py_object *, void *))       \
    X(py_object *, PySys_GetObject, (const char *))                                                \
    X(struct py_thread *, PyThreadState_Get, (void))                                               \
    X(py_object *, PyThreadState_GetFrame, (struct py_thread *))                                   \
    X(struct py_thread *, PyThreadState_Next, (struct py_thread *))                                \
    X(py_object *, PyTuple_GetItem, (py_object *, ssize_t))                                        \
    X(ssize_t, PyTuple_Size, (py_object *))                                                        \
    X(py_object *, PyType_GenericAlloc, (py_object *, ssize_t))                                    \
    X(unsigned long, PyType_GetFlags, (py_object *))                                               \
    X(void *, PyType_GetSlot, (py_object *, int))                                                  \
    X(int, PyType_IsSubtype, (py_object *, py_object *))                                           \
    X(py_object *, PyUnicode_AsEncodedString, (py_object *, const char *, const char *))           \
    X(const char *, PyUnicode_AsUTF8, (py_object *))                                               \
    X(void, Py_DecRef, (py_object *))                                                              \
    X(void, Py_IncRef, (py_object *))                                                              \
    X(int, Py_IsInitialized, (void))

/* Those that are needed only up to 3.11. */
#define PYTHON_OLDER_FUNCTIONS(X)                                                                  \
    X(void, PyEval_SetTrace, (trace_function *, py_object *))                                      \
    X(py_object *, PyFunction_GetCode, (py_object *))                                              \
    X(void, PyObject_GetArenaAllocator, (struct py_arena_allocator *))                             \
    X(void, PyObject_SetArenaAllocator, (struct py_arena_allocator *))                             \
    X(int, PySys_AddAuditHook, (py_audit_hook *, void *))                                          \
    X(void *, PyThreadState_GetInterpreter, (struct py_thread *))                                  \
    X(int, Py_GetRecursionLimit, (void))                                                           \
    X(int, Py_AddPendingCall, (int (*)(void *), void *))

#define PYTHON_TYPES(X)                                                                            \
    X(PyBaseObject_Type)                                                                           \
    X(PyCFunction_Type)                                                                            \
    X(PyCMethod_Type)                                                                              \
    X(PyClassMethodDescr_Type)                                                                     \
    X(PyCode_Type)                                                                                 \
    X(PyFunction_Type)                                                                             \
    X(PyMethodDescr_Type)                                                                          \
    X(PyMethod_Type)                                                                               \
    X(PyModule_Type)                                                                               \
    X(PyStaticMethod_Type)                                                                         \
    X(PyType_Type)                                                                                 \
    X(PyWrapperDescr_Type)

struct python_api {
/* NOLINTBEGIN(bugprone-macro-parentheses): declarators */
#define PYTHON_FUNCTION_POINTER(result, name, parameters) result(*name) parameters;
#define PYTHON_TYPE_POINTER(name)                         py_object *name;
    /* NOLINTEND(bugprone-macro-parentheses) */
    PYTHON_FUNCTIONS(PYTHON_FUNCTION_POINTER)
    PYTHON_TYPES(PYTHON_TYPE_POINTER)
    py_object *none;

    /* Up to 3.11. */
    PYTHON_OLDER_FUNCTIONS(PYTHON_FUNCTION_POINTER)
    struct py_thread *(*current_thread_or_null)(void);
    py_frame_evaluator *default_frame_evaluator;
    py_frame_evaluator *(*get_frame_evaluator)(void *interpreter);
    void (*set_frame_evaluator)(void *interpreter, py_frame_evaluator *evaluator);

    /* These are NULL in the versions that lack them. */
    py_vectorcall *(*PyVectorcall_Function)(py_object *callable);
    py_object *(*PyType_GetDict)(py_object *type);
    void (*stop_the_world)(void *interpreter);
    void (*start_the_world)(void *interpreter);

    struct python_version version;
    size_t header_size; /* of every object */
    bool is_free_threaded;
};

extern struct python_api py;

/* Fills in `py`. On failure it says why in `problem`. */
bool python_api_load(char *problem, size_t size);

/* For a version newer than the table, once it has started: whether its objects are laid out as
 * layout.h says. */
bool python_api_check_layout(void);

/* The field at an offset from the version's table. */
#define PYTHON_FIELD(type, base, field) (*(__typeof__(type) *)((char *)(base) + py.version.field))

/* The fields of an object that follow its header, as one of the structures of layout.h. */
#define PYTHON_BODY(structure, object) ((struct structure *)((char *)(object) + py.header_size))

static inline py_object *python_type_of(const py_object *object)
{
    return ((py_object *const *)((const char *)object + py.header_size))[-1];
}

/* For an object that the calling thread made. */
bool python_has_one_reference(const py_object *object);

/* A stretch of the adapter's own work, which hides the program's pending exception and discards
 * its own. */
struct python_work {
    py_object *type, *value, *traceback;
};

struct python_work python_work_begin(void);
void python_work_end(struct python_work work);
/* Whether the calling thread is in such work, whose calls of Python reach the hooks too. */
bool python_is_at_work(void);

/* These are for within such work. A text is "?" if there is none. */

/* It lasts as long as the string. */
const char *python_text(py_object *string);
/* It lasts as long as the session. */
const char *python_text_attribute(py_object *object, const char *name);
long python_integer_attribute(py_object *object, const char *name);
