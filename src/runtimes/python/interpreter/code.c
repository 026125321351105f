#include "runtimes/python/interpreter/code.h"

#include <string.h>

struct python_code_offsets python_code_offsets;

static uint16_t offset_of(const char *name)
{
    const struct py_member_definition *member = PYTHON_BODY(py_type, py.PyCode_Type)->members;
    for (; member && member->name; member++)
        if (!strcmp(member->name, name))
            return (uint16_t)member->offset;
    return 0;
}

bool python_code_find_offsets(void)
{
    struct python_code_offsets found = python_code_offsets = (struct python_code_offsets){
        .file = offset_of("co_filename"),
        .name = offset_of("co_name"),
        .qualified_name = offset_of("co_qualname"),
        .constants = offset_of("co_consts"),
        .line_table = offset_of("co_linetable") ?: offset_of("co_lnotab"),
        .first_line = offset_of("co_firstlineno"),
        .flags = offset_of("co_flags"),
        .argument_count = offset_of("co_argcount"),
    };
    return found.file && found.name && found.constants && found.first_line && found.flags &&
           found.argument_count;
}
