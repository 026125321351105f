/* Finds out which native functions have been called, while the program still runs. */
#pragma once

#include "record/collect/collection.h"

/* Puts those that are new in the catalog, and reports them to the run's `functions_called`. */
void first_calls_poll(struct collection *collection);
