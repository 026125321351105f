#include "runtimes/python/functions.h"

#include <stdio.h>
#include <string.h>

#include "runtimes/python/qualified_names.h"
#include "runtimes/session.h"

enum {
    NAME_LIMIT = 1024
};

struct key_table python_functions;
const struct py_method_definition *python_new_definition;

static void (*free_code)(py_object *code);
static uint32_t managed_cost_ps, built_in_cost_ps;

/* Takes the place of the code type's destructor. An extra field in each code object would do too,
 * but then other tools' release functions would run for code that they never marked. From 3.12,
 * other interpreters come here without the main one's lock. */
static void on_code_freed(py_object *code)
{
    bool locked =
        py.version.minor < 12 || py.PyInterpreterState_Get() == py.PyInterpreterState_Main();
    for (unsigned fact = 0; locked && fact < CODE_FACT_COUNT; fact++) {
        struct key_slot *slot = key_table_find(&python_functions, python_code_key(code, fact));
        if (slot)
            key_table_remove(&python_functions, slot);
    }
    if (locked)
        python_qualified_name_forget(code);
    free_code(code);
}

void python_functions_prepare(void)
{
    key_table_clear(&python_functions, NULL);
    python_qualified_names_clear();
    if (!free_code) {
        free_code = py.PyCode_Type->destroy;
        py.PyCode_Type->destroy = on_code_freed;
    }

    py_object *function = py.PyObject_GetAttrString(&py.PyBaseObject_Type->object, "__new__");
    if (function)
        python_new_definition = ((struct py_c_function *)function)->definition;
    py.Py_DecRef(function);
}

void python_functions_set_costs(const struct calibration *plain, const struct calibration *hooked)
{
    managed_cost_ps = calibration_cost_ps(plain, hooked, LOOP_MANAGED);
    built_in_cost_ps = calibration_cost_ps(plain, hooked, LOOP_BUILT_IN);
}

const char *python_code_text(py_object *code, enum code_fact fact)
{
    struct key_slot *slot = key_table_find(&python_functions, python_code_key(code, fact));
    if (slot)
        return slot->pointer;

    struct python_work work = python_work_begin();
    const char *text = python_text_attribute(code, fact == CODE_FILE ? "co_filename" : "co_name");
    slot = key_table_add(&python_functions, python_code_key(code, fact));
    if (slot)
        slot->pointer = (void *)text;
    python_work_end(work);
    return text;
}

const struct key_slot *python_functions_add_code(py_object *code)
{
    static const struct key_slot unmeasured;

    struct python_work work = python_work_begin();
    const char *file = python_text_attribute(code, "co_filename");
    struct definition_request request = {
        .module = file,
        .name = python_qualified_name(code),
        .source = file[0] == '<' ? NULL : file,
        .line = python_integer_attribute(code, "co_firstlineno"),
    };
    bool suspends = python_integer_attribute(code, "co_flags") & CODE_SUSPENDS;
    uint32_t function = session_define(request, managed_cost_ps);
    struct key_slot *slot = key_table_add(&python_functions, python_code_key(code, CODE_NUMBER));
    if (slot) {
        slot->function = function;
        slot->flags = suspends ? FUNCTION_SUSPENDS : 0;
    }
    python_work_end(work);
    return slot ? slot : &unmeasured;
}

/* The type, among `type` and its bases, that lists the definition; or NULL. */
static struct py_type *defining_type(struct py_type *type,
                                     const struct py_method_definition *definition)
{
    for (ssize_t i = 0; type->mro && i < py.PyTuple_Size(type->mro); i++) {
        struct py_type *base = (struct py_type *)py.PyTuple_GetItem(type->mro, i);
        for (const struct py_method_definition *own = base->methods; own && own->name; own++)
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
    struct py_type *type = function->self->type;
    struct py_type *owner = defining_type(type, function->definition);
    if (!owner && py.PyType_IsSubtype(type, py.PyType_Type)) {
        type = (struct py_type *)function->self;
        owner = defining_type(type, function->definition);
    }
    return owner ? owner->name : type->name;
}

static void note_gaps(const char *name)
{
    if (!strcmp(name, "_interpreters.create") || !strcmp(name, "_xxsubinterpreters.create"))
        session_note("Only Python's main interpreter was measured.");
    if (!strcmp(name, "greenlet.greenlet.switch"))
        session_note("Greenlets share their thread's call stack, so the counts are exact but time "
                     "may be given to the wrong functions.");
}

uint32_t python_functions_add_c(py_object *callable, struct key key)
{
    struct python_work work = python_work_begin();
    const struct py_method_definition *definition = (const void *)key.first;
    const char *owner = callable->type == py.PyMethodDescr_Type
                            ? ((struct py_method_descriptor *)callable)->owner->name
                            : owner_name((struct py_c_function *)callable);
    char name[NAME_LIMIT];
    snprintf(name, sizeof name, "%s%s%s", owner ? owner : "", owner ? "." : "", definition->name);
    note_gaps(name);

    struct definition_request request = {.module = BUILT_IN_MODULE, .name = name};
    uint32_t function = session_define(request, built_in_cost_ps);
    struct key_slot *slot = key_table_add(&python_functions, key);
    if (slot)
        slot->function = function;
    python_work_end(work);
    return function;
}
