/*
 * Finds a runtime's functions and variables in the running process, so that an adapter is built
 * without the runtime's headers and serves all its versions.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct import {
    const char *name;
    void *pointer; /* receives the symbol's address */
};

/* The loaded module that defines a symbol, even one loaded with RTLD_LOCAL; or NULL. */
void *imports_find_module(const char *symbol);
/* Returns the name of the first symbol that is missing, or NULL. */
const char *imports_resolve(void *module, const struct import *imports, size_t count);
/* The address of a symbol that only some versions have, or NULL. */
void *imports_optional(void *module, const char *symbol);
/* Makes the module that contains `inside` call `replacement` where it calls the imported function
 * `symbol`. Other modules are not affected. Returns whether it imports that function. */
bool imports_replace(const void *inside, const char *symbol, void *replacement);
/* The same for several functions, in the module that dlopen has given as `first` and in all that
 * were loaded after it, but for the one that contains `spared`. Each `pointer` is the replacement.
 */
void imports_replace_from(void *first, const void *spared, const struct import *replacements,
                          size_t count);
/* Stores 4 or 8 bytes in a module's data, even if that is read-only. Returns whether it could. */
bool imports_overwrite(void *place, const void *value, size_t size);
