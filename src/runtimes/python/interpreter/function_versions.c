/* The counter is a static variable. It is found as the one word of the interpreter's data that
 * stays just ahead of each number that is given out. */
#include "runtimes/python/interpreter/function_versions.h"

#include <link.h>
#include <stdlib.h>

#include "runtimes/python/interpreter/api.h"

enum {
    CONFIRMATIONS = 3
};

struct words {
    uint32_t *start;
    size_t count;
};

/* A function gets its number when a call of it is specialised. Returns 0 if this one did not. */
static uint32_t take_version(void)
{
    py_object *globals = py.PyDict_New();
    if (!globals)
        return 0;
    py.Py_DecRef(py.PyRun_StringFlags("def f(): pass\nfor i in range(16): f()", FILE_INPUT, globals,
                                      globals, NULL));
    const char *function = (const char *)py.PyDict_GetItemString(globals, "f");
    uint32_t version = function ? *(const uint32_t *)(function + FUNCTION_VERSION) : 0;
    py.PyDict_Clear(globals);
    py.Py_DecRef(globals);
    py.PyErr_Clear();
    return version;
}

/* The counter starts at 1, so it is in the initialised part of the segment that holds None. */
static int find_data(struct dl_phdr_info *module, size_t size, void *argument)
{
    (void)size;
    for (const ElfW(Phdr) *at = module->dlpi_phdr; at < module->dlpi_phdr + module->dlpi_phnum;
         at++) {
        uintptr_t start = module->dlpi_addr + at->p_vaddr;
        if (at->p_type == PT_LOAD && (uintptr_t)py.none - start < at->p_filesz) {
            *(struct words *)argument =
                (struct words){(uint32_t *)start, at->p_filesz / sizeof(uint32_t)};
            return true;
        }
    }
    return false;
}

void python_function_versions_skip_short_ones(void)
{
    static bool has_tried;
    if (has_tried)
        return;
    has_tried = true;
    struct words data = {0};
    dl_iterate_phdr(find_data, &data);
    uint32_t version = take_version();
    uint32_t **candidates = version && data.count ? malloc(data.count * sizeof *candidates) : NULL;
    size_t count = 0;
    for (size_t i = 0; candidates && i < data.count; i++)
        if (data.start[i] == version + 1)
            candidates[count++] = &data.start[i];
    for (int round = 0; round < CONFIRMATIONS; round++) {
        size_t kept = 0;
        version = take_version();
        for (size_t i = 0; i < count; i++)
            if (*candidates[i] == version + 1)
                candidates[kept++] = candidates[i];
        count = kept;
    }
    if (count == 1)
        *candidates[0] += UINT16_MAX;
    free(candidates);
}
