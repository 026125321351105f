#include "runtimes/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <sys/mman.h>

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

struct protection_query {
    uintptr_t address;
    int protection;
};

static int find_protection(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    struct protection_query *query = argument;
    bool is_loaded = false, is_sealed = false;
    for (const ElfW(Phdr) *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
         at++) {
        uintptr_t start = module->dlpi_addr + at->p_vaddr, end = start + at->p_memsz;
        if (at->p_type == PT_GNU_RELRO) {
            is_sealed = query->address >= page_start(start) && query->address < page_start(end);
        } else if (at->p_type == PT_LOAD && query->address >= start && query->address < end) {
            is_loaded = true;
            query->protection = PROT_READ | (at->p_flags & PF_W ? PROT_WRITE : 0) |
                                (at->p_flags & PF_X ? PROT_EXEC : 0);
        }
    }
    if (is_loaded && is_sealed)
        query->protection = PROT_READ;
    return is_loaded;
}

/* The program may forbid itself system calls, so the headers tell what the loader has protected. */
bool imports_overwrite(void *place, const void *value, size_t size)
{
    struct protection_query query = {(uintptr_t)place, PROT_READ | PROT_WRITE};
    dl_iterate_phdr(find_protection, &query);
    void *page = (void *)page_start((uintptr_t)place);
    bool is_locked = !(query.protection & PROT_WRITE);
    if (is_locked && mprotect(page, PAGE_BYTES, query.protection | PROT_WRITE) != 0)
        return false;
    if (size == sizeof(uint64_t))
        __atomic_store_n((uint64_t *)place, *(const uint64_t *)value, __ATOMIC_RELAXED);
    else
        __atomic_store_n((uint32_t *)place, *(const uint32_t *)value, __ATOMIC_RELAXED);
    if (is_locked)
        mprotect(page, PAGE_BYTES, query.protection);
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
