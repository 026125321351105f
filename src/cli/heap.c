#include "cli/heap.h"

#include <glib.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include "segment/pages.h"

enum {
    STEP_BYTES = 16 << 20
};

static uintptr_t first_step;

void heap_keep_memory(void)
{
    mallopt(M_TOP_PAD, STEP_BYTES);
    mallopt(M_MMAP_THRESHOLD, STEP_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * STEP_BYTES);
    /* This is more than the heap has to spare, so it takes its first step now. */
    first_step = whole_pages((uintptr_t)sbrk(0));
    void *volatile block = malloc(STEP_BYTES / 16);
    free(block);
}

void heap_use_huge_pages(void)
{
    uintptr_t end = page_start((uintptr_t)sbrk(0));
    if (end > first_step)
        madvise((void *)first_step, end - first_step, MADV_HUGEPAGE);
}

/* The list shows leak checkers that the objects are not lost. */
void *heap_leave_to_exit(void *object)
{
    static GSList *objects;
    objects = g_slist_prepend(objects, object);
    return object;
}
