#include "runtimes/python/interpreter/lines.h"

#include "runtimes/python/interpreter/code.h"
#include "runtimes/session.h"

static struct python_frames layout;

/* A string of ASCII is its own UTF-8 form, and holds it within itself. */
static uint16_t offset_of_ascii_text(void)
{
    py_object *name = py.PyObject_GetAttrString(py.PyCode_Type, "__name__");
    const char *text = name ? py.PyUnicode_AsUTF8(name) : NULL;
    uint16_t offset = text ? text - (const char *)name : 0;
    py.Py_DecRef(name);
    py.PyErr_Clear();
    return offset;
}

void python_lines_prepare(void)
{
    if (py.version.minor > PYTHON_NEWEST_VERSION || agent.options & ADAPTER_SCRIPT)
        return;
    bool has_frame_objects = py.version.minor < 11;
    layout = (struct python_frames){
        .holder_frame =
            (int16_t)(py.version.cframe && !has_frame_objects ? py.version.current_frame : -1),
        .frame_code = py.version.f_code,
        .frame_position = has_frame_objects ? py.version.f_lasti : FRAME_INSTRUCTION,
        .code_file = python_code_offsets.file,
        .code_first_line = python_code_offsets.first_line,
        .code_line_table = python_code_offsets.line_table,
        .code_instructions = python_integer_attribute(py.PyCode_Type, "__basicsize__"),
        .header_size = py.header_size,
        .ascii_text = offset_of_ascii_text(),
    };
}

void python_lines_show(int32_t tid, struct py_thread *thread)
{
    size_t root =
        py.version.minor < 11 ? THREAD_FRAME : (py.version.cframe ?: py.version.current_frame);
    layout.thread_id = (int16_t)(py.version.thread_id - root);
    if (layout.code_line_table && layout.ascii_text)
        agent.show_frames(tid,
                          &(struct interpreter_frames){(uintptr_t)thread + root, INTERPRETER_PYTHON,
                                                       300 + py.version.minor, .python = layout});
}
