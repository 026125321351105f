/*
 * What a frame tells of its call, in Python 3.9 to 3.11. A frame is a frame object up to 3.10, and
 * in 3.11 the interpreter's own structure.
 */
#pragma once

#include "runtimes/python/interpreter/api.h"

struct py_frame;

static inline struct py_frame *python_frame_of(py_object *object)
{
    return py.version.f_frame ? PYTHON_FIELD(void *, object, f_frame) : (void *)object;
}

static inline py_object *python_frame_code(const struct py_frame *frame)
{
    return PYTHON_FIELD(py_object *, frame, f_code);
}

/* In 3.11: an opcode and its argument. */
static inline const uint8_t *python_frame_instruction(const struct py_frame *frame)
{
    return PYTHON_FIELD(const uint8_t *, frame, prev_instr);
}

/* For a generator's frame that has just given `result`: whether it will go on. */
static inline bool python_frame_has_yielded(const struct py_frame *frame, const py_object *result)
{
    if (!result)
        return false;
    if (py.version.f_stacktop)
        return PYTHON_FIELD(void *, frame, f_stacktop) != NULL;
    if (py.version.f_state)
        return PYTHON_FIELD(int8_t, frame, f_state) == FRAME_STATE_SUSPENDED;
    return python_frame_instruction(frame)[0] == OPCODE_YIELD_VALUE;
}
