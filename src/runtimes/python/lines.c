/* The fields of a code object move in most versions, so they are found by searching one. */
#include "runtimes/python/lines.h"

#include <string.h>

#include "runtimes/session.h"

static struct python_frames layout;

/* The value's last place in the first `size` bytes, or 0. Up to 3.10, an empty code object has one
 * value for its instructions and for its line table, which comes later. */
static uint16_t offset_of(const py_object *object, size_t size, const void *value, size_t width)
{
    uint16_t found = 0;
    for (size_t offset = py.header_size; offset + width <= size; offset += width)
        if (!memcmp((const char *)object + offset, value, width))
            found = offset;
    return found;
}

static uint16_t offset_of_attribute(py_object *object, size_t size, const char *name)
{
    py_object *value = py.PyObject_GetAttrString(object, name);
    uint16_t offset = value ? offset_of(object, size, &value, sizeof(void *)) : 0;
    py.Py_DecRef(value);
    return offset;
}

static void search(py_object *code, int first_line)
{
    bool has_frame_objects = py.version.minor < 11;
    size_t size = python_integer_attribute(py.PyCode_Type, "__basicsize__");
    py_object *file = py.PyObject_GetAttrString(code, "co_filename");
    const char *text = file ? py.PyUnicode_AsUTF8(file) : NULL;
    layout = (struct python_frames){
        .holder_frame =
            (int16_t)(py.version.cframe && !has_frame_objects ? py.version.current_frame : -1),
        .frame_code = py.version.f_code,
        .frame_position = has_frame_objects ? py.version.f_lasti : FRAME_INSTRUCTION,
        .code_file = offset_of_attribute(code, size, "co_filename"),
        .code_first_line = offset_of(code, size, &first_line, sizeof first_line),
        .code_line_table =
            offset_of_attribute(code, size, py.version.minor == 9 ? "co_lnotab" : "co_linetable"),
        .code_instructions = size,
        .header_size = py.header_size,
        .ascii_text = text ? text - (const char *)file : 0,
    };
    py.Py_DecRef(file);
}

void python_lines_prepare(void)
{
    if (py.version.minor > PYTHON_NEWEST_VERSION || agent.options & ADAPTER_SCRIPT)
        return;
    int first_line = 0x1234567;
    py_object *code = py.PyCode_NewEmpty("calltime file", "calltime name", first_line);
    if (code)
        search(code, first_line);
    py.Py_DecRef(code);
    py.PyErr_Clear();
}

void python_lines_show(int32_t tid, struct py_thread *thread)
{
    size_t root = py.version.minor < 11 ? THREAD_FRAME : py.version.cframe ?: py.version.current_frame;
    layout.thread_id = (int16_t)(py.version.thread_id - root);
    if (layout.code_file && layout.code_first_line && layout.code_line_table && layout.ascii_text)
        agent.show_frames(tid,
                          &(struct interpreter_frames){(uintptr_t)thread + root, INTERPRETER_PYTHON,
                                                       300 + py.version.minor, .python = layout});
}

/* A string keeps its UTF-8 form once that has been asked for. */
void python_lines_add_code(py_object *code)
{
    py_object *file = py.PyObject_GetAttrString(code, "co_filename");
    if (file)
        py.PyUnicode_AsUTF8(file);
    py.Py_DecRef(file);
    py.PyErr_Clear();
    /* This also serves the threads that the threading module has not started. */
    python_lines_show(0, py.PyThreadState_Get());
}
