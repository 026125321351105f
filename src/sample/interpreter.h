/*
 * Reads from outside which line an interpreter's thread is running. The thread is not stopped, so
 * anything that is read may be stale or half changed; what does not fit together gives no answer.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <sys/types.h>

#include "segment/lines.h"

struct interpreter_place {
    char file[PATH_MAX];
    uint32_t first_line; /* of the function or block */
    uint32_t line;
};

typedef bool interpreter_reader(pid_t tid, const struct interpreter_frames *frames,
                                struct interpreter_place *place);
