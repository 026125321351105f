#include "record/inject/rewrite.h"

#include <string.h>
#include <unistd.h>

#include "process/procfs.h"
#include "segment/pages.h"

static void clear_run(void *run)
{
    g_free(((struct rewrite_run *)run)->bytes);
}

static void add_run(GArray *runs, const struct mapping *mapping, const struct plan_patch *patch,
                    const struct plan_patch *end, int memory, enum rewrite_direction direction)
{
    struct rewrite_run run = {page_start(patch->address), 0, NULL};
    /* What follows the last patch is left alone, since a gadget or a finisher may be put there. */
    run.size = end[-1].address + end[-1].size - run.address;
    run.bytes = g_malloc(run.size);
    if (!procfs_peek(memory, run.address, run.bytes, run.size)) {
        g_free(run.bytes);
        return;
    }
    /* This only shortens the pause. Some kernels refuse it while the process is not traced. */
    if (direction == REWRITE_PATCH)
        procfs_poke(memory, run.address, run.bytes, run.size);
    for (; patch < end; patch++) {
        const uint8_t *bytes = direction == REWRITE_PATCH
                                   ? patch->bytes
                                   : binary_bytes(mapping->module->binary,
                                                  patch->address - mapping->bias, patch->size);
        if (bytes)
            memcpy(run.bytes + (patch->address - run.address), bytes, patch->size);
    }
    g_array_append_val(runs, run);
}

GArray *rewrite_prepare(const GArray *mappings, int memory, enum rewrite_direction direction)
{
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(struct rewrite_run));
    g_array_set_clear_func(runs, clear_run);
    for (guint i = 0; i < mappings->len; i++) {
        const struct mapping *mapping = &g_array_index(mappings, struct mapping, i);
        const struct plan_patch *patches =
            mapping->patches ? (const void *)mapping->patches->data : NULL;
        for (guint first = 0, next; patches && first < mapping->patches->len; first = next) {
            for (next = first + 1;
                 next < mapping->patches->len &&
                 patches[next].address / PAGE_BYTES <= patches[next - 1].address / PAGE_BYTES + 1;
                 next++)
                ;
            add_run(runs, mapping, patches + first, patches + next, memory, direction);
        }
    }
    return runs;
}

bool rewrite_commit(const GArray *runs, pid_t tid)
{
    int memory = procfs_open_memory(tid);
    bool written = memory >= 0;
    for (guint i = 0; i < runs->len; i++) {
        const struct rewrite_run *run = &g_array_index(runs, struct rewrite_run, i);
        written &= procfs_poke(memory, run->address, run->bytes, run->size);
    }
    if (memory >= 0)
        close(memory);
    return written;
}

static int compare_with_patch(const void *key, const void *item)
{
    const struct plan_patch *patch = item;
    uint64_t address = *(const uint64_t *)key;
    return address < patch->address ? -1 : address >= patch->address + patch->size;
}

const struct plan_patch *rewrite_patch_at(const struct mapping *mapping, uint64_t address)
{
    return mapping && mapping->patches && mapping->patches->len
               ? bsearch(&address, mapping->patches->data, mapping->patches->len,
                         sizeof(struct plan_patch), compare_with_patch)
               : NULL;
}
