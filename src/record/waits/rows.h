/* Makes the rows of a profile's table of waits. */
#pragma once

#include "record/waits/table.h"

/* The profile must have its contexts and functions. `functions` is as naming.h describes. */
void wait_rows_add(struct profile *profile, const struct wait_table *table,
                   const GArray *functions);
