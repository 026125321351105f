#include "runtimes/python/threads.h"

#include <pthread.h>
#include <string.h>
#include <unistd.h>

#include "runtimes/python/interpreter/code.h"
#include "runtimes/python/interpreter/lines.h"
#include "runtimes/session.h"

/* The attributes behind the properties are read, so that none of the program's code runs. */
static void name_thread(py_object *thread)
{
    long tid = python_integer_attribute(thread, "_native_id"); /* None until it has started */
    bool is_greenlet =
        tid == gettid() && (pthread_t)python_integer_attribute(thread, "_ident") != pthread_self();
    /* A thread that C code has started keeps the name that it was given there. */
    bool is_foreign = !strcmp(PYTHON_BODY(py_type, python_type_of(thread))->name, "_DummyThread");
    py.PyErr_Clear();
    py_object *name = py.PyObject_GetAttrString(thread, "_name");
    const char *text = name ? py.PyUnicode_AsUTF8(name) : NULL;
    if (text && tid > 0 && !is_greenlet && !is_foreign)
        agent.name_thread((int32_t)tid, text);
    py.Py_DecRef(name);
    py.PyErr_Clear();
}

void python_threads_name_all(void)
{
    agent.name_thread(getpid(), "MainThread");
    py_object *module = py.PyDict_GetItemString(py.PyImport_GetModuleDict(), "threading");
    py_object *active = module ? py.PyObject_GetAttrString(module, "_active") : NULL;
    py_object *threads = active ? py.PyDict_Values(active) : NULL;
    for (ssize_t i = 0; threads && i < py.PyList_Size(threads); i++)
        name_thread(py.PyList_GetItem(threads, i));
    py.Py_DecRef(threads);
    py.Py_DecRef(active);
    py.PyErr_Clear();
}

bool python_threads_changed_by(py_object *code, const char *file, const char *name)
{
    const char *base = strrchr(file, '/');
    return base && !strcmp(base, "/threading.py") &&
           (!strcmp(name, "Thread._set_native_id") ||
            (!strcmp(name, "Thread.name") && CODE_INTEGER(code, argument_count) == 2));
}

void python_threads_name(py_object *thread)
{
    struct python_work work = python_work_begin();
    if (thread)
        name_thread(thread);
    python_lines_show(0, py.PyThreadState_Get());
    python_work_end(work);
}

void python_threads_on_change(py_object *frame)
{
    struct python_work work = python_work_begin();
    frame = frame ?: py.PyEval_GetFrame();
    py_object *locals = frame ? py.PyObject_GetAttrString(frame, "f_locals") : NULL;
    py_object *thread = locals ? py.PyMapping_GetItemString(locals, "self") : NULL;
    python_threads_name(thread);
    py.Py_DecRef(thread);
    py.Py_DecRef(locals);
    python_work_end(work);
}
