#include "runtimes/python/interpreter/qualified_names.h"

#include <stdio.h>
#include <string.h>

#include "runtimes/key_table.h"
#include "runtimes/python/interpreter/code.h"
#include "runtimes/session.h"

enum {
    NAME_LIMIT = 1024
};

static struct key_table names; /* by code object */

static struct key_slot *find(py_object *code)
{
    return key_table_find(&names, (struct key){.first = (uintptr_t)code});
}

static const char *known_name(py_object *code)
{
    const struct key_slot *slot = find(code);
    return slot ? slot->pointer : NULL;
}

static void remember(py_object *code, const char *name)
{
    struct key_slot *slot = key_table_add(&names, (struct key){.first = (uintptr_t)code});
    if (slot)
        slot->pointer = (void *)name;
}

void python_qualified_names_clear(void)
{
    key_table_clear(&names, NULL);
}

void python_qualified_name_forget(py_object *code)
{
    struct key_slot *slot = find(code);
    if (slot)
        key_table_remove(&names, slot);
}

/* What the compiler puts between the code's name and those of the code in it. */
static const char *separator(py_object *code)
{
    const char *name = python_text(CODE_OBJECT(code, name));
    bool is_comprehension = name[0] == '<' && strcmp(name, "<lambda>") != 0;
    bool is_function = CODE_INTEGER(code, flags) & CODE_OPTIMIZED;
    return is_function && !is_comprehension ? ".<locals>." : ".";
}

static void name_enclosed_code(py_object *code, const char *name)
{
    bool is_module = !strcmp(name, "<module>");
    py_object *constants = CODE_OBJECT(code, constants);
    for (ssize_t i = 0; i < py.PyTuple_Size(constants); i++) {
        py_object *inner = py.PyTuple_GetItem(constants, i);
        if (python_type_of(inner) != py.PyCode_Type)
            continue;
        char qualified[NAME_LIMIT];
        snprintf(qualified, sizeof qualified, "%s%s%s", is_module ? "" : name,
                 is_module ? "" : separator(code), python_text(CODE_OBJECT(inner, name)));
        remember(inner, session_intern(qualified));
    }
}

const char *python_qualified_name(py_object *code)
{
    if (python_code_offsets.qualified_name)
        return python_text(CODE_OBJECT(code, qualified_name));
    const char *name = known_name(code);
    if (!name)
        name = python_text(CODE_OBJECT(code, name));
    name_enclosed_code(code, name);
    return name;
}

static void qualify_function(py_object *function)
{
    py_object *code = py.PyFunction_GetCode(function);
    const char *name = python_text_attribute(function, "__qualname__");
    const char *dot = strrchr(name, '.');
    /* functools.wraps gives a wrapper the name of the function that it wraps. */
    if (known_name(code) || strcmp(dot ? dot + 1 : name, python_text(CODE_OBJECT(code, name))) != 0)
        return;
    remember(code, name);
    name_enclosed_code(code, name);
}

void python_qualify_existing_functions(py_object *gc_module)
{
    if (python_code_offsets.qualified_name)
        return;
    py_object *objects = py.PyObject_CallMethod(gc_module, "get_objects", NULL);
    for (ssize_t i = 0; objects && i < py.PyList_Size(objects); i++)
        if (python_type_of(py.PyList_GetItem(objects, i)) == py.PyFunction_Type)
            qualify_function(py.PyList_GetItem(objects, i));
    py.Py_DecRef(objects);
    py.PyErr_Clear();
}
