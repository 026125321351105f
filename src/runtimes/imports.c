#include "runtimes/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

void *imports_optional(void *module, const char *symbol)
{
    void *address = dlsym(module, symbol);
    dlerror(); /* or the program's next dlerror would report this look-up */
    return address;
}

void *imports_find_module(const char *symbol)
{
    void *program = dlopen(NULL, RTLD_LAZY);
    if (imports_optional(program, symbol))
        return program;

    struct link_map *library = NULL;
    dlinfo(program, RTLD_DI_LINKMAP, &library);
    for (; library; library = library->l_next) {
        void *module = dlopen(library->l_name, RTLD_LAZY | RTLD_NOLOAD);
        if (!module)
            continue;
        if (imports_optional(module, symbol))
            return module;
        dlclose(module);
    }
    dlerror();
    return NULL;
}

const char *imports_resolve(void *module, const struct import *imports, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        void *address = imports_optional(module, imports[i].name);
        if (!address)
            return imports[i].name;
        memcpy(imports[i].pointer, &address, sizeof address);
    }
    return NULL;
}
