/* The output of print(): a value with its type, and each member of a struct on a line of its own.
 */
#pragma once

#include "d/consumer/values.h"

void d_print_typed(GString *text, const struct d_type *type, const struct d_value *value);
