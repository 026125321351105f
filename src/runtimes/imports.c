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

/* The loader may have made the memory read-only. A write that cannot fault tells whether it has. */
bool imports_overwrite(void *place, const void *value, size_t size)
{
    void *page = (void *)page_start((uintptr_t)place);
    int error = errno;
    bool is_writable = process_vm_readv(getpid(), &(struct iovec){place, size}, 1,
                                        &(struct iovec){place, size}, 1, 0) > 0;
    bool is_unlocked =
        !is_writable && errno == EFAULT && mprotect(page, PAGE_BYTES, PROT_READ | PROT_WRITE) == 0;
    errno = error;
    if (!is_writable && !is_unlocked)
        return false;
    if (size == sizeof(uint64_t))
        __atomic_store_n((uint64_t *)place, *(const uint64_t *)value, __ATOMIC_RELAXED);
    else
        __atomic_store_n((uint32_t *)place, *(const uint32_t *)value, __ATOMIC_RELAXED);
    if (is_unlocked)
        mprotect(page, PAGE_BYTES, PROT_READ);
    return true;
}

static bool replace_in_table(const struct link_map *module, ElfW(Sxword) table_tag,
                             ElfW(Sxword) size_tag, const struct import *replacements, size_t count)
{
    const ElfW(Sym) *symbols = (const void *)dynamic_value(module, DT_SYMTAB);
    const char *names = (const char *)dynamic_value(module, DT_STRTAB);
    const ElfW(Rela) *at = (const void *)dynamic_value(module, table_tag);
    bool replaced = false;
    for (size_t left = dynamic_value(module, size_tag) / sizeof *at; left; left--, at++) {
        size_t symbol = ELF64_R_SYM(at->r_info);
        for (size_t i = 0; symbol && i < count; i++)
            if (!strcmp(names + symbols[symbol].st_name, replacements[i].name))
                replaced |= imports_overwrite((void *)(module->l_addr + at->r_offset),
                                              &replacements[i].pointer, sizeof(void *));
    }
    return replaced;
}

static bool replace_in(const struct link_map *module, const struct import *replacements,
                       size_t count)
{
    bool replaced = replace_in_table(module, DT_JMPREL, DT_PLTRELSZ, replacements, count);
    return replace_in_table(module, DT_RELA, DT_RELASZ, replacements, count) || replaced;
}

static struct link_map *module_around(const void *address)
{
    Dl_info info;
    struct link_map *module;
    return dladdr1(address, &info, (void **)&module, RTLD_DL_LINKMAP) ? module : NULL;
}

bool imports_replace(const void *inside, const char *symbol, void *replacement)
{
    const struct link_map *module = module_around(inside);
    return module && replace_in(module, &(struct import){symbol, replacement}, 1);
}

void imports_replace_from(void *first, const void *spared, const struct import *replacements,
                          size_t count)
{
    const struct link_map *module = NULL, *spared_module = module_around(spared);
    dlinfo(first, RTLD_DI_LINKMAP, &module);
    for (; module; module = module->l_next)
        if (module != spared_module && module->l_ld)
            replace_in(module, replacements, count);
}
