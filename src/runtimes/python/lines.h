/* Tells the agent where a thread's frames are, for time per line: see segment/lines.h. */
#pragma once

#include <stdint.h>

#include "runtimes/python/api.h"

/* With no hook in place. */
void python_lines_prepare(void);
/* `tid` is 0 for the calling thread. */
void python_lines_show(int32_t tid, struct py_thread *thread);
/* Makes sure that the name of the code's file can be read from outside. */
void python_lines_add_code(py_object *code);
