#include "runtimes/imports.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "segment/pages.h"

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

static uintptr_t dynamic_value(const struct link_map *module, ElfW(Sxword) tag)
{
    for (const ElfW(Dyn) *entry = module->l_ld; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* The loader may have made the table read-only. A write that cannot fault tells whether it has. */
static bool store_in_table(void **slot, void *value)
{
    void *old = *slot, *page = (void *)page_start((uintptr_t)slot);
    bool is_writable = process_vm_readv(getpid(), &(struct iovec){slot, sizeof old}, 1,
                                        &(struct iovec){&old, sizeof old}, 1, 0) > 0;
    if (!is_writable &&
        (errno != EFAULT || mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE) != 0))
        return false;
    __atomic_store_n(slot, value, __ATOMIC_RELAXED);
    if (!is_writable)
        mprotect(page, PAGE_BYTES, PROT_READ);
    return true;
}

static bool replace_in(const struct link_map *module, ElfW(Sxword) table_tag, ElfW(Sxword) size_tag,
                       const char *symbol, void *replacement)
{
    const ElfW(Sym) *symbols = (const void *)dynamic_value(module, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(module, DT_STRTAB);
    const ElfW(Rela) *relocations = (const void *)dynamic_value(module, table_tag);
    bool replaced = false;
    for (size_t i = 0; i < dynamic_value(module, size_tag) / sizeof *relocations; i++)
        if (!strcmp(names + symbols[ELF64_R_SYM(relocations[i].r_info)].st_name, symbol))
            replaced |=
                store_in_table((void **)(module->l_addr + relocations[i].r_offset), replacement);
    return replaced;
}

bool imports_replace(const void *inside, const char *symbol, void *replacement)
{
    Dl_info info;
    struct link_map *module;
    return dladdr1(inside, &info, (void **)&module, RTLD_DL_LINKMAP) &&
           (replace_in(module, DT_JMPREL, DT_PLTRELSZ, symbol, replacement) ||
            replace_in(module, DT_RELA, DT_RELASZ, symbol, replacement));
}
