/*
 * A switch of greenlets raises no event in Python, and C code may make one. There are two ways to
 * learn of it, and both are needed.
 *
 * The greenlet module calls a trace function at the moment of each switch. But a thread has to set
 * its own, doing so gives the thread a greenlet that it may not have had, and the program may
 * replace the function.
 *
 * Each switch also advances the version of the thread's context variables. An event that finds the
 * version changed asks which greenlet is running. That is always right, but late: the time that
 * gevent's hub spends waiting in C would go to the greenlet that ran before it.
 *
 * So events watch the version, and the first switch that they notice on a thread sets the trace
 * function there, unless the program has one.
 */
#include "runtimes/python/greenlets.h"

#include "runtimes/python/interpreter/api.h"
#include "runtimes/session.h"

static __thread struct {
    unsigned session;
    uint64_t context_version;
    py_object *greenlet; /* NULL for the thread's main one. No reference is held. */
    py_object *tracer;   /* once the thread has tried to set one */
    bool has_switched;
} this_thread;

/* The reference is borrowed. */
static py_object *find_module(void)
{
    return py.PyDict_GetItemString(py.PyImport_GetModuleDict(), "greenlet");
}

static uint64_t stack_key(py_object *greenlet)
{
    return greenlet ? (uintptr_t)greenlet : (uintptr_t)&this_thread;
}

static void switch_to(py_object *greenlet)
{
    if (greenlet == this_thread.greenlet)
        return;
    agent.switch_stack(stack_key(this_thread.greenlet), stack_key(greenlet));
    this_thread.greenlet = greenlet;
    this_thread.has_switched = true;
}

static py_object *unless_main(py_object *greenlet)
{
    py_object *parent = greenlet ? py.PyObject_GetAttrString(greenlet, "parent") : NULL;
    py.Py_DecRef(parent);
    py.PyErr_Clear();
    return parent && parent != py.none ? greenlet : NULL;
}

static uint64_t context_version(void)
{
    /* A new thread's version is 1. Where it cannot be read, every event has to ask. */
    return py.version.context_ver ? PYTHON_FIELD(uint64_t, py.PyThreadState_Get(), context_ver) - 1
                                  : this_thread.context_version + 1;
}

static void replace_tracer(py_object *module, py_object *expected, py_object *replacement)
{
    py_object *current = py.PyObject_CallMethod(module, "gettrace", NULL);
    if (current == expected)
        py.Py_DecRef(py.PyObject_CallMethod(module, "settrace", "O", replacement));
    py.Py_DecRef(current);
    py.PyErr_Clear();
}

void python_greenlets_unhook(void)
{
    py_object *module = this_thread.tracer ? find_module() : NULL;
    if (module)
        replace_tracer(module, this_thread.tracer, py.none);
    py.Py_DecRef(this_thread.tracer);
    this_thread.tracer = NULL;
}

/* The arguments are the kind of switch, and a tuple of the origin and the target. The program can
 * reach this function, and call it with anything. */
static py_object *on_switch(py_object *self, py_object *const *arguments, ssize_t count)
{
    (void)self;
    if (session_finished()) {
        python_greenlets_unhook();
    } else if (count == 2 && this_thread.session == session_number) {
        switch_to(unless_main(py.PyTuple_GetItem(arguments[1], 1)));
        this_thread.context_version = context_version();
    }
    py.Py_IncRef(py.none);
    return py.none;
}

static py_object *ask_for_current(void)
{
    static const struct py_method_definition definition = {"calltime", on_switch, METHOD_FASTCALL,
                                                           NULL};
    py_object *module = find_module();
    py_object *current = module ? py.PyObject_CallMethod(module, "getcurrent", NULL) : NULL;
    py_object *greenlet = unless_main(current);
    py.Py_DecRef(current);
    if (greenlet && !this_thread.tracer &&
        (this_thread.tracer = py.PyCFunction_NewEx(&definition, NULL, NULL)))
        replace_tracer(module, py.none, this_thread.tracer);
    return greenlet;
}

bool python_greenlets_follow(void)
{
    if (this_thread.session != session_number) {
        this_thread.session = session_number;
        this_thread.context_version = 0;
        this_thread.greenlet = NULL;
    }
    uint64_t version = context_version();
    if (version != this_thread.context_version) {
        this_thread.context_version = version;
        struct python_work work = python_work_begin();
        py_object *greenlet = ask_for_current();
        python_work_end(work);
        switch_to(greenlet);
    }
    bool has_switched = this_thread.has_switched;
    this_thread.has_switched = false;
    return has_switched;
}
