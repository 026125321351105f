/* Where a function's arguments and result are, as operands that the VM can read. */
#pragma once

#include "arch/d_operands.h"
#include "d/dwarf/debug_info.h"

/*
 * Stores an operand for each parameter at the instance's first instruction, and returns how many.
 * One that cannot be located has the size 0. `is_clone` says that the compiler may have changed how
 * the function is called, as it does in f.isra.0.
 */
unsigned d_locate_parameters(struct d_debug_info *info, const struct d_instance *instance,
                             uint64_t bias, bool is_clone,
                             struct d_operand operands[SCRIPT_ARGUMENT_LIMIT]);
/* At the function's `ret`. */
struct d_operand d_locate_result(const struct d_instance *function);
