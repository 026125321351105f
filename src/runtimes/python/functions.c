#include "runtimes/python/functions.h"

#include <stdio.h>
#include <string.h>

#include "runtimes/python/interpreter/code.h"
#include "runtimes/python/interpreter/lines.h"
#include "runtimes/python/interpreter/qualified_names.h"
#include "runtimes/python/needs.h"
#include "runtimes/python/threads.h"
#include "runtimes/session.h"

enum {
    NAME_LIMIT = 1024
};

struct shared_table python_functions;
struct python_cost python_function_costs[LOOP_COUNT];
const struct py_method_definition *python_new_definition;

static void (*free_code)(py_object *code);

/* Takes the place of the code type's destructor. An extra field in each code object would do too,
 * but then other tools' release functions would run for code that they never marked. */
static void on_code_freed(py_object *code)
{
    for (unsigned fact = 0; fact < CODE_FACT_COUNT; fact++)
        shared_table_remove(&python_functions, python_code_key(code, fact));
    python_qualified_name_forget(code);
    free_code(code);
}

void python_functions_prepare(void)
{
    shared_table_clear(&python_functions, NULL);
    python_qualified_names_clear();
    if (!free_code) {
        free_code = PYTHON_BODY(py_type, py.PyCode_Type)->destroy;
        PYTHON_BODY(py_type, py.PyCode_Type)->destroy = on_code_freed;
    }

    py_object *function = py.PyObject_GetAttrString(py.PyBaseObject_Type, "__new__");
    if (function)
        python_new_definition = PYTHON_BODY(py_c_function, function)->definition;
    py.Py_DecRef(function);
}

const char *python_code_text(py_object *code, enum code_fact fact)
{
    union key_value value;
    if (shared_table_get(&python_functions, python_code_key(code, fact), &value))
        return value.pointer;

    struct python_work work = python_work_begin();
    py_object *text = fact == CODE_FILE ? CODE_OBJECT(code, file) : CODE_OBJECT(code, name);
    value.pointer = (void *)session_intern(python_text(text));
    shared_table_put(&python_functions, python_code_key(code, fact), value);
    python_work_end(work);
    return value.pointer;
}

union key_value python_functions_add_code(py_object *code)
{
    union key_value value;
    if (shared_table_get(&python_functions, python_code_key(code, CODE_NUMBER), &value))
        return value;

    struct python_work work = python_work_begin();
    const char *file = python_text(CODE_OBJECT(code, file));
    /* Following greenlets has a cost, so it begins only when their package is imported. */
    if (strstr(file, "/greenlet/__init__.py"))
        python_needs.greenlets = python_needs.extras = true;
    struct definition_request request = {
        .module = file,
        .name = python_qualified_name(code),
        .source = file[0] == '<' ? NULL : file,
        .line = CODE_INTEGER(code, first_line),
    };
    value.flags = CODE_INTEGER(code, flags) & CODE_SUSPENDS ? FUNCTION_SUSPENDS : 0;
    struct python_cost cost = python_function_costs[value.flags ? LOOP_GENERATOR : LOOP_MANAGED];
    /* The special methods are called from C, and so never within their caller's loop. */
    if (!value.flags && strncmp(python_text(CODE_OBJECT(code, name)), "__", 2) != 0)
        request.unseen_cost_ps = cost.unseen_ps;
    value.function = session_define(request, cost.all_ps);
    /* This also serves the threads that the threading module has not started. */
    python_lines_show(0, py.PyThreadState_Get());
    if (python_threads_changed_by(code, file, request.name))
        value.flags = FUNCTION_CHANGES_THREAD;
    shared_table_put(&python_functions, python_code_key(code, CODE_NUMBER), value);
    python_work_end(work);
    return value;
}

static const char *name_of(py_object *type)
{
    return PYTHON_BODY(py_type, type)->name;
}

/* The type, among `type` and its bases, that lists the definition; or NULL. */
static py_object *defining_type(py_object *type, const struct py_method_definition *definition)
{
    py_object *mro = PYTHON_BODY(py_type, type)->mro;
    for (ssize_t i = 0; mro && i < py.PyTuple_Size(mro); i++) {
        py_object *base = py.PyTuple_GetItem(mro, i);
        const struct py_method_definition *own = PYTHON_BODY(py_type, base)->methods;
        for (; own && own->name; own++)
            if (own == definition)
                return base;
    }
    return NULL;
}

/* The name of the type or module that a built-in function belongs to, or NULL. */
static const char *owner_name(const struct py_c_function *function)
{
    if (function->module && function->module != py.none) {
        const char *module = python_text(function->module);
        return strcmp(module, "builtins") ? module : NULL;
    }
    if (!function->self)
        return NULL;
    py_object *type = python_type_of(function->self);
    py_object *owner = defining_type(type, function->definition);
    if (!owner && py.PyType_IsSubtype(type, py.PyType_Type)) {
        type = function->self;
        owner = defining_type(type, function->definition);
    }
    return name_of(owner ?: type);
}

static bool is_method(py_object *callable)
{
    return python_type_of(callable) == py.PyMethodDescr_Type ||
           !PYTHON_BODY(py_c_function, callable)->module;
}

uint32_t python_functions_add_c(py_object *callable, const struct py_method_definition *definition)
{
    union key_value value;
    if (shared_table_get(&python_functions, python_c_key(callable, definition), &value))
        return value.function;

    struct python_work work = python_work_begin();
    const char *owner = python_type_of(callable) == py.PyMethodDescr_Type
                            ? name_of(PYTHON_BODY(py_method_descriptor, callable)->owner)
                            : owner_name(PYTHON_BODY(py_c_function, callable));
    char name[NAME_LIMIT];
    snprintf(name, sizeof name, "%s%s%s", owner ? owner : "", owner ? "." : "", definition->name);
    if (!strcmp(name, "_interpreters.create") || !strcmp(name, "_xxsubinterpreters.create"))
        session_note("Only Python's main interpreter was measured.");

    struct definition_request request = {.module = BUILT_IN_MODULE, .name = name};
    struct python_cost cost =
        python_function_costs[is_method(callable) ? LOOP_METHOD : LOOP_BUILT_IN];
    request.unseen_cost_ps = cost.unseen_ps;
    value = (union key_value){.function = session_define(request, cost.all_ps)};
    shared_table_put(&python_functions, python_c_key(callable, definition), value);
    python_work_end(work);
    return value.function;
}
