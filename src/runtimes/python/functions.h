/*
 * Names Python's functions, and remembers the agent's number for each.
 *
 * Python code is keyed by its code object, which is not kept alive: its keys are removed when it is
 * freed. A C function is keyed by its definition, since its bound objects come and go.
 */
#pragma once

#include "runtimes/calibration.h"
#include "runtimes/python/interpreter/api.h"
#include "runtimes/shared_table.h"

/* A value's flags. */
enum {
    FUNCTION_SUSPENDS = 1,       /* a generator or a coroutine */
    FUNCTION_CHANGES_THREAD = 2, /* see threads.h */
};

/* What is kept about a code object, in the second word of its keys. */
enum code_fact {
    CODE_NUMBER,
    CODE_FILE,
    CODE_NAME,
    CODE_FACT_COUNT
};

/* What the events of one call cost, for each kind. The calibration fills it in. */
extern struct python_cost {
    uint32_t all_ps;
    uint32_t unseen_ps; /* the part in code that the program uses too, where samples cannot tell */
} python_function_costs[LOOP_COUNT];

extern struct shared_table python_functions;
/* Every type's __new__ shares this one definition. */
extern const struct py_method_definition *python_new_definition;

/* Empties the cache. */
void python_functions_prepare(void);

static inline struct key python_code_key(py_object *code, enum code_fact fact)
{
    return (struct key){(uintptr_t)code, fact, 0};
}

/* A definition may be freed and its address used again, so the key also holds what it points to. */
static inline struct key python_c_key(py_object *callable,
                                      const struct py_method_definition *definition)
{
    const void *name = definition->name;
    if (definition == python_new_definition)
        name = PYTHON_BODY(py_c_function, callable)->self;
    return (struct key){(uintptr_t)definition, (uintptr_t)definition->function, (uintptr_t)name};
}

/* CODE_FILE or CODE_NAME. */
const char *python_code_text(py_object *code, enum code_fact fact);

union key_value python_functions_add_code(py_object *code);
uint32_t python_functions_add_c(py_object *callable, const struct py_method_definition *definition);

static inline union key_value python_find_code(py_object *code)
{
    union key_value value;
    bool found = shared_table_peek(&python_functions, python_code_key(code, CODE_NUMBER), &value);
    return __builtin_expect(found, true) ? value : python_functions_add_code(code);
}

/* `callable` is a built-in function or a method descriptor. */
static inline uint32_t python_find_c(py_object *callable,
                                     const struct py_method_definition *definition)
{
    union key_value value;
    bool found = shared_table_peek(&python_functions, python_c_key(callable, definition), &value);
    return __builtin_expect(found, true) ? value.function
                                         : python_functions_add_c(callable, definition);
}
