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
