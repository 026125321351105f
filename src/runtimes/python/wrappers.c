#include "runtimes/python/wrappers.h"

#include <dlfcn.h>
#include <link.h>

#include "runtimes/imports.h"
#include "runtimes/lock.h"
#include "runtimes/python/evaluator.h"
#include "runtimes/python/functions.h"
#include "runtimes/python/needs.h"
#include "runtimes/session.h"

enum {
    CONVENTIONS = 64,
    /* In the interpreter's state: isinstance, len and list.append. */
    KNOWN_CALLABLES = 3
};

typedef py_object *ternary_function(py_object *, py_object *, py_object *);

static bool is_counting;
/* Python has one vectorcall for each calling convention. */
static py_vectorcall *function_calls[CONVENTIONS], *method_calls[CONVENTIONS];
static ternary_function *call_with_tuple, *bind_method, *bind_class_method;

static inline unsigned convention_of(const struct py_method_definition *definition)
{
    int flags = definition->flags;
    return (flags & METHOD_SIMPLE_CONVENTIONS) | (flags & METHOD_FASTCALL ? 16 : 0) |
           (flags & METHOD_TAKES_CLASS ? 32 : 0);
}

/* Returns the function to leave, or 0. */
static inline __attribute__((always_inline)) uint32_t
enter(py_object *callable, const struct py_method_definition *definition)
{
    if (unlikely(!is_counting) || (python_needs.extras && !python_calls_catch_up(false)))
        return 0;
    uint32_t function = python_find_c(callable, definition);
    agent.enter(function);
    return function;
}

static inline __attribute__((always_inline)) void leave(uint32_t function)
{
    if (function && is_counting && (!python_needs.extras || python_calls_catch_up(false)))
        agent.leave(function);
    python_evaluator_check();
}

static py_object *on_function_call(py_object *callable, py_object *const *arguments, size_t count,
                                   py_object *names)
{
    const struct py_method_definition *definition =
        PYTHON_BODY(py_c_function, callable)->definition;
    uint32_t function = enter(callable, definition);
    py_object *result =
        function_calls[convention_of(definition)](callable, arguments, count, names);
    leave(function);
    return result;
}

static py_object *on_method_call(py_object *callable, py_object *const *arguments, size_t count,
                                 py_object *names)
{
    const struct py_method_definition *definition =
        PYTHON_BODY(py_method_descriptor, callable)->definition;
    uint32_t function = enter(callable, definition);
    py_object *result = method_calls[convention_of(definition)](callable, arguments, count, names);
    leave(function);
    return result;
}

/* A function that has a vectorcall goes on through that, and is counted there. */
static py_object *on_call_with_tuple(py_object *callable, py_object *arguments, py_object *keywords)
{
    const struct py_c_function *body = PYTHON_BODY(py_c_function, callable);
    uint32_t function = body->vectorcall ? 0 : enter(callable, body->definition);
    py_object *result = call_with_tuple(callable, arguments, keywords);
    leave(function);
    return result;
}

void python_wrappers_forbid_specialising(const struct py_method_definition *definition)
{
    int flags = definition->flags | METHOD_COEXIST;
    if (py.version.minor < 11)
        return;
    adapter_lock(); /* another thread may be about to protect the same page again */
    bool is_written = imports_overwrite((void *)&definition->flags, &flags, sizeof flags);
    adapter_unlock();
    if (!is_written)
        session_note("Some calls of Python's C functions were not counted: their definitions are "
                     "in memory that cannot be written.");
}

/* An object whose owner has given it a vectorcall of another kind is left alone. */
static inline void wrap(py_vectorcall **slot, const struct py_method_definition *definition,
                        py_vectorcall **originals, py_vectorcall *wrapper)
{
    py_vectorcall **original = &originals[convention_of(definition)];
    if (!*slot || *slot == wrapper)
        return;
    if (unlikely(!*original))
        *original = *slot;
    if (*slot != *original)
        return;
    if (unlikely(!(definition->flags & METHOD_COEXIST)))
        python_wrappers_forbid_specialising(definition);
    __atomic_store_n(slot, wrapper, __ATOMIC_RELEASE);
}

bool python_wrappers_wrap(py_object *object)
{
    py_object *type = python_type_of(object);
    if (type == py.PyCFunction_Type || type == py.PyCMethod_Type) {
        struct py_c_function *function = PYTHON_BODY(py_c_function, object);
        wrap(&function->vectorcall, function->definition, function_calls, on_function_call);
        return true;
    }
    if (type == py.PyMethodDescr_Type) {
        struct py_method_descriptor *method = PYTHON_BODY(py_method_descriptor, object);
        wrap(&method->vectorcall, method->definition, method_calls, on_method_call);
        return true;
    }
    return false;
}

static py_object *wrapped(py_object *object)
{
    if (object)
        python_wrappers_wrap(object);
    return object;
}

static py_object *on_bind_method(py_object *descriptor, py_object *self, py_object *type)
{
    return wrapped(bind_method(descriptor, self, type));
}

static py_object *on_bind_class_method(py_object *descriptor, py_object *self, py_object *type)
{
    return wrapped(bind_class_method(descriptor, self, type));
}

/* The slot is also behind a method of the type, which the program may call by name. */
static void replace_slot(py_object *type, ternary_function **slot, const char *name,
                         ternary_function *replacement)
{
    py_object *method = py.PyObject_GetAttrString(type, name);
    if (method && python_type_of(method) == py.PyWrapperDescr_Type &&
        PYTHON_BODY(py_slot_wrapper, method)->function == *slot)
        PYTHON_BODY(py_slot_wrapper, method)->function = replacement;
    py.Py_DecRef(method);
    py.PyErr_Clear();
    *slot = replacement;
}

/* Three functions have instructions of their own, which compare the callable with one that the
 * interpreter keeps. The interpreter's state is a part of _PyRuntime. */
static void forget_known_callables(void)
{
    py_object *builtins = py.PyEval_GetBuiltins();
    py_object *isinstance = py.PyDict_GetItemString(builtins, "isinstance");
    py_object *length = py.PyDict_GetItemString(builtins, "len");
    py_object **at = py.PyInterpreterState_Main();
    Dl_info info;
    const ElfW(Sym) *symbol = NULL;
    if (!dladdr1(at, &info, (void **)&symbol, RTLD_DL_SYMENT) || !symbol)
        return;
    for (py_object **end = (py_object **)((char *)info.dli_saddr + symbol->st_size);
         at + KNOWN_CALLABLES <= end; at++) {
        if (at[0] == isinstance && at[1] == length) {
            for (int i = 0; i < KNOWN_CALLABLES; i++)
                at[i] = NULL;
            return;
        }
    }
}

void python_wrappers_install(void)
{
    struct py_type *function = PYTHON_BODY(py_type, py.PyCFunction_Type);
    struct py_type *method = PYTHON_BODY(py_type, py.PyMethodDescr_Type);
    struct py_type *class_method = PYTHON_BODY(py_type, py.PyClassMethodDescr_Type);
    call_with_tuple = function->call;
    bind_method = method->bind;
    bind_class_method = class_method->bind;
    replace_slot(py.PyCFunction_Type, &function->call, "__call__", on_call_with_tuple);
    PYTHON_BODY(py_type, py.PyCMethod_Type)->call = on_call_with_tuple;
    replace_slot(py.PyMethodDescr_Type, &method->bind, "__get__", on_bind_method);
    replace_slot(py.PyClassMethodDescr_Type, &class_method->bind, "__get__", on_bind_class_method);
    if (py.version.minor >= 11)
        forget_known_callables();
}

void python_wrappers_set_counting(bool counts)
{
    is_counting = counts;
}
