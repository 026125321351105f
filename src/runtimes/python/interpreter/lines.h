/* Tells the agent where a thread's frames are, for time per line: see segment/lines.h. */
#pragma once

#include <stdint.h>

#include "runtimes/python/interpreter/api.h"

/* Begins a session. The recorder reads a file's name in the UTF-8 form that python_text leaves. */
void python_lines_prepare(void);
/* `tid` is 0 for the calling thread. */
void python_lines_show(int32_t tid, struct py_thread *thread);
