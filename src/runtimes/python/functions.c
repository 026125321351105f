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

static ssize_t code_extra_index = -1;
static uint32_t managed_cost_ps, built_in_cost_ps;

static void forget_code(void *code)
{
    for (unsigned fact = 0; code && fact < CODE_FACT_COUNT; fact++) {
        struct key_slot *slot =
            key_table_find(&python_functions, (struct key){(uintptr_t)code, fact, 0});
        if (slot)
            key_table_remove(&python_functions, slot);
    }
}

bool python_functions_prepare(void)
{
    key_table_clear(&python_functions, NULL);
    if (code_extra_index < 0)
        code_extra_index = py.request_code_extra(forget_code);

    py_object *function = py.PyObject_GetAttrString(&py.PyBaseObject_Type->object, "__new__");
    if (function)
        python_new_definition = ((struct py_c_function *)function)->definition;
    py.Py_DecRef(function);
    return code_extra_index >= 0;
}

void python_functions_set_costs(const struct calibration *plain, const struct calibration *hooked)
{
    managed_cost_ps = calibration_cost_ps(plain, hooked, LOOP_MANAGED);
    built_in_cost_ps = calibration_cost_ps(plain, hooked, LOOP_BUILT_IN);
}

static bool has_facts(py_object *code)
{
    for (unsigned fact = 0; fact < CODE_FACT_COUNT; fact++)
        if (key_table_find(&python_functions, (struct key){(uintptr_t)code, fact, 0}))
            return true;
    return false;
}

struct key_slot *python_code_add_fact(py_object *code, enum code_fact fact)
{
    /* Setting the extra a second time would release the first, and with it the other facts. */
    if (!has_facts(code) && py.set_code_extra(code, code_extra_index, code) < 0)
        return NULL;
    return key_table_add(&python_functions, (struct key){(uintptr_t)code, fact, 0});
}

const char *python_code_text(py_object *code, enum code_fact fact)
{
    struct key_slot *slot =
        key_table_find(&python_functions, (struct key){(uintptr_t)code, fact, 0});
    if (slot)
        return slot->pointer;

    struct python_work work = python_work_begin();
    const char *text = python_text_attribute(code, fact == CODE_FILE ? "co_filename" : "co_name");
    slot = python_code_add_fact(code, fact);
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
    struct key_slot *slot = python_code_add_fact(code, CODE_NUMBER);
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
