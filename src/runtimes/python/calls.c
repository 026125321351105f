#include "runtimes/python/calls.h"

#include <stdlib.h>

#include "runtimes/python/functions.h"
#include "runtimes/session.h"

struct python_needs python_needs;

/* The progress of each generator, from its first yield to its end. */
static struct key_table generators;

void python_calls_prepare(void)
{
    python_needs = (struct python_needs){
        .calls = session_wants_calls(),
        .c_calls = session_wants_calls() && !(agent.options & ADAPTER_NO_C_METHODS),
        .entry_probe = session_probe_enabled(PROBE_PYTHON_FUNCTION_ENTRY),
        .return_probe = session_probe_enabled(PROBE_PYTHON_FUNCTION_RETURN),
        .line_probe = session_probe_enabled(PROBE_PYTHON_LINE),
    };
    key_table_clear(&generators, free);
}

static struct key frame_key(const void *frame)
{
    return (struct key){.first = (uintptr_t)frame};
}

void python_calls_suspend(uint32_t function, const void *frame)
{
    struct key_slot *slot = key_table_add(&generators, frame_key(frame));
    if (slot && !slot->pointer)
        slot->pointer = calloc(1, sizeof(struct call_progress));
    struct call_progress forgotten;
    agent.suspend(function, slot && slot->pointer ? slot->pointer : &forgotten);
}

void python_calls_resume(uint32_t function, const void *frame)
{
    /* It began before an attach, or it never began and is being closed. */
    static const struct call_progress unseen = {.partial = true};

    const struct key_slot *slot = key_table_find(&generators, frame_key(frame));
    agent.resume(function, slot && slot->pointer ? slot->pointer : &unseen);
}

void python_calls_finish(uint32_t function, const void *frame)
{
    agent.leave(function);
    struct key_slot *slot = key_table_find(&generators, frame_key(frame));
    if (slot) {
        free(slot->pointer);
        key_table_remove(&generators, slot);
    }
}

bool python_calls_thread_is_new(void)
{
    static __thread unsigned seen_in;
    bool is_new = seen_in != session_number;
    seen_in = session_number;
    return is_new;
}

/* Stores the numbers of the functions that the thread is in, innermost first, if they fit. The
 * thread keeps its frames alive, so no references are held. */
static size_t list_running(uint32_t *functions, size_t capacity)
{
    size_t depth = 0;
    for (py_object *frame = py.PyEval_GetFrame(); frame; depth++) {
        py_object *code = py.PyFrame_GetCode(frame);
        if (depth < capacity)
            functions[depth] = python_find_code(code)->function;
        py.Py_DecRef(code);
        frame = py.PyFrame_GetBack(frame);
        py.Py_DecRef(frame);
    }
    return depth;
}

void python_calls_open_running(bool skip_innermost)
{
    struct python_work work = python_work_begin();
    size_t depth = list_running(NULL, 0);
    uint32_t *functions = depth ? calloc(depth, sizeof *functions) : NULL;
    if (functions)
        list_running(functions, depth);
    python_work_end(work);

    while (functions && depth-- > skip_innermost)
        agent.resume(functions[depth], NULL);
    free(functions);
}

void python_fire(enum script_probe probe, py_object *code, int line)
{
    agent.script->fire(probe, (uint64_t[]){(uintptr_t)python_code_text(code, CODE_FILE),
                                           (uintptr_t)python_code_text(code, CODE_NAME), line});
}
