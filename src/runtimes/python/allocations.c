/*
 * However an instance of a class that is written in Python is made, its memory comes from the
 * class's tp_alloc slot. The adapter puts a wrapper in that slot. Built-in types are left alone:
 * most of their objects come from free lists without passing through it, so a count would be wrong.
 *
 * A class is itself allocated through its metaclass's slot, which is how the adapter learns of new
 * ones. Python fills in the new class's own slot only after that. So the class waits in a list
 * until the thread's next event, or until type.__init__ runs, and neither can come after its first
 * instance.
 */
#include "runtimes/python/allocations.h"

#include "runtimes/python/interpreter/api.h"
#include "runtimes/session.h"
#include "runtimes/shared_table.h"

enum {
    MAX_UNFINISHED = 16 /* classes that one thread is in the middle of making */
};

static bool is_hooked;
static struct shared_table functions; /* by class */
/* All classes that are written in Python share this destructor. */
static void (*destroy_instance)(py_object *object);
static int (*initialize_class)(py_object *class, py_object *arguments, py_object *keywords);

static __thread struct {
    unsigned count;
    py_object *classes[MAX_UNFINISHED];
} unfinished;

static struct key class_key(py_object *class)
{
    return (struct key){.first = (uintptr_t) class};
}

static bool is_written_in_python(py_object *class)
{
    return PYTHON_BODY(py_type, class)->destroy == destroy_instance;
}

/* The class's fields are read directly, since a metaclass may run code for any attribute. */
static uint32_t function_of(py_object *class)
{
    union key_value value;
    if (shared_table_get(&functions, class_key(class), &value))
        return value.function;

    struct python_work work = python_work_begin();
    const struct py_type *type = PYTHON_BODY(py_type, class);
    struct definition_request request = {
        .type = DEFINITION_OBJ_NEW,
        .module =
            python_text(type->dict ? py.PyDict_GetItemString(type->dict, "__module__") : NULL),
        .name = type->name,
        .always_timed = true,
    };
    value = (union key_value){.function = session_define(request, 0)};
    shared_table_put(&functions, class_key(class), value);
    python_work_end(work);
    return value.function;
}

static void await_class(py_object *class)
{
    shared_table_remove(&functions, class_key(class)); /* an earlier class may have been here */
    python_allocations_hook_new_classes();
    if (unfinished.count < MAX_UNFINISHED) {
        py.Py_IncRef(class);
        unfinished.classes[unfinished.count++] = class;
    }
}

static py_object *on_allocate(py_object *class, ssize_t items)
{
    uint32_t function = is_hooked && is_written_in_python(class) ? function_of(class) : 0;
    if (function)
        agent.enter(function);
    py_object *object = py.PyType_GenericAlloc(class, items);
    if (function)
        agent.leave(function);
    if (object && is_hooked && py.PyType_IsSubtype(class, py.PyType_Type))
        await_class(object);
    return object;
}

static int on_initialize_class(py_object *class, py_object *arguments, py_object *keywords)
{
    python_allocations_hook_new_classes();
    return initialize_class(class, arguments, keywords);
}

static void update_slot(py_object *class)
{
    struct py_type *type = PYTHON_BODY(py_type, class);
    if (!is_hooked && type->allocate == on_allocate)
        type->allocate = py.PyType_GenericAlloc;
    else if (is_hooked && type->allocate == py.PyType_GenericAlloc &&
             (is_written_in_python(class) || py.PyType_IsSubtype(class, py.PyType_Type)))
        type->allocate = on_allocate;
}

/* A class that fails to be made never gets its slot. Python has by then given up its reference. */
static bool is_settled(py_object *class)
{
    return PYTHON_BODY(py_type, class)->allocate || python_has_one_reference(class);
}

void python_allocations_hook_new_classes(void)
{
    while (unfinished.count > 0 && is_settled(unfinished.classes[unfinished.count - 1])) {
        py_object *class = unfinished.classes[--unfinished.count];
        update_slot(class);
        py.Py_DecRef(class);
    }
}

static void update_family(py_object *class)
{
    update_slot(class);
    py_object *children = py.PyObject_CallMethod(py.PyType_Type, "__subclasses__", "O", class);
    for (ssize_t i = 0; children && i < py.PyList_Size(children); i++) {
        py_object *child = py.PyList_GetItem(children, i);
        /* A class with several bases is listed under each, and has one that it is laid out by. */
        if (PYTHON_BODY(py_type, child)->base == class)
            update_family(child);
    }
    py.Py_DecRef(children);
    py.PyErr_Clear();
}

void python_allocations_hook(void)
{
    /* Python makes this instance of importlib's ModuleSpec as it starts. */
    py_object *sample = py.PySys_GetObject("__spec__");
    if (!sample || sample == py.none) {
        session_note("Python's allocations were not measured: sys.__spec__ is missing.");
        return;
    }
    destroy_instance = PYTHON_BODY(py_type, python_type_of(sample))->destroy;
    shared_table_clear(&functions, NULL);
    is_hooked = true;
    if (!initialize_class) {
        initialize_class = PYTHON_BODY(py_type, py.PyType_Type)->initialize;
        PYTHON_BODY(py_type, py.PyType_Type)->initialize = on_initialize_class;
    }
    update_family(py.PyBaseObject_Type);
}

void python_allocations_unhook(void)
{
    if (!is_hooked)
        return;
    is_hooked = false;
    update_family(py.PyBaseObject_Type);
}
