#include "agent/tasks/patching.h"

#include <fcntl.h>
#include <sys/mman.h>

/* Pages of code are copied many at a time, but few enough to be patched while in the cache. */
enum {
    COPIED_BYTES = 128 << 10
};

struct stub_areas stub_areas;

extern const char agent_base[] __attribute__((visibility("hidden")));

/* Most patches take two stores, which may overlap. */
static void apply_patch(const struct patch *patch, uint8_t *code)
{
    typedef uint32_t __attribute__((aligned(1), may_alias)) word_t;
    if (patch->size >= sizeof(word_t)) {
        size_t last = patch->size - sizeof(word_t);
        *(word_t *)code = *(const word_t *)patch->bytes;
        *(word_t *)(code + last) = *(const word_t *)(patch->bytes + last);
        return;
    }
    for (unsigned i = 0; i < patch->size; i++)
        ((volatile uint8_t *)code)[i] = patch->bytes[i];
}

long patching_apply(const struct patch_list *list, uint64_t bias)
{
    uint64_t start = list->code_start + bias, size = list->code_end - list->code_start;
    long result = system_call(SYS_mprotect, start, size, PROT_READ | PROT_WRITE | PROT_EXEC);
    if (result < 0)
        return result;
    bool is_dense = list->count > size / PAGE_BYTES * 4;
    uint64_t copied_end = 0;
    for (const struct patch *patch = list->patches; patch < list->patches + list->count; patch++) {
        uint64_t address = patch->address + bias;
        if (is_dense && address >= copied_end) {
            copied_end = page_start(address) + COPIED_BYTES;
            copied_end = copied_end < start + size ? copied_end : start + size;
            system_call(SYS_madvise, page_start(address), copied_end - page_start(address),
                        MADV_POPULATE_WRITE);
        }
        apply_patch(patch, (uint8_t *)address);
    }
    if (!list->stays_writable)
        system_call(SYS_mprotect, start, size, PROT_READ | PROT_EXEC);
    return 0;
}

static bool map_file(char *address, uint64_t size, const char *path)
{
    long fd = system_call(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    long result = system_call(SYS_mmap, address, size, PROT_READ | PROT_WRITE,
                              MAP_PRIVATE | MAP_FIXED_NOREPLACE, fd, 0);
    system_call(SYS_close, fd);
    return result == (long)address;
}

/* Only the pages that this writes become the process's own. */
static void relocate(char *stubs, const uint64_t *offsets, uint64_t count, uint64_t bias)
{
    typedef uint64_t __attribute__((aligned(1), may_alias)) address_t;
    struct stub_table *table = (void *)stubs;
    table->base += bias;
    for (size_t i = 0; i < HOOK_COUNT; i++)
        table->hooks[i] += (uint64_t)agent_base;
    for (uint64_t i = 0; i < count; i++)
        *(address_t *)(stubs + offsets[i]) += bias;
}

long patching_install(char *address, uint64_t size, uint64_t bias, const char *path)
{
    if (!map_file(address, size, path))
        return STUBS_NOT_MAPPED;
    struct stub_file_end end = ((const struct stub_file_end *)(address + size))[-1];
    char *stubs_end = address + end.stub_bytes;
    const uint64_t *offsets = (const void *)stubs_end;
    relocate(address, offsets, end.address_count, bias);
    if (system_call(SYS_mprotect, address, end.stub_bytes, PROT_READ | PROT_EXEC) < 0) {
        system_call(SYS_munmap, address, size);
        return STUBS_NOT_MAPPED;
    }
    if (stub_areas.count < MAX_STUB_AREAS) {
        stub_areas.areas[stub_areas.count] =
            (struct stub_area){(uint64_t)address, (uint64_t)stubs_end};
        publish(stub_areas.count, stub_areas.count + 1);
    }

    long failure = 0;
    const struct patch_list *list = (const void *)(offsets + end.address_count);
    for (uint64_t i = 0; i < end.list_count; i++, list = (const void *)&list->patches[list->count])
        failure = patching_apply(list, bias) ?: failure;
    system_call(SYS_munmap, stubs_end, size - end.stub_bytes);
    return failure;
}
