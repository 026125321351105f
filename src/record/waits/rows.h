/* Makes the rows of a profile's table of waits. */
#pragma once

#include "record/waits/table.h"

/* The profile must have its contexts and functions. `functions` is as naming.h describes. Returns a
 * struct profile_wait for each wait of the table, of which only the texts may be used. */
GArray *wait_rows_add(struct profile *profile, const struct wait_table *table,
                      const GArray *functions);
