/* Looks up an address in the code that a JIT compiler's adapter has described. */
#pragma once

#include "record/state/exec_state.h"

bool compiled_lines_find(struct process_record *process, uint64_t address, struct code_line *found);
