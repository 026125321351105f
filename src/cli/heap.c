#include "cli/heap.h"

#include <glib.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "segment/pages.h"

enum {
    FIRST_STEP_BYTES = 256 << 20, /* of address space, which is touched only as it is needed */
    STEP_BYTES = 16 << 20,
    MAX_HEAP_BLOCK_BYTES = 32 << 20, /* the most that glibc allows */
    SHARE_OF_LIMIT = 16
};

static uintptr_t first_step;

static rlim_t limit_of(int resource)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 ? limit.rlim_cur : RLIM_INFINITY;
}

void heap_keep_memory(void)
{
    rlim_t limit = MIN(limit_of(RLIMIT_AS), limit_of(RLIMIT_DATA));
    /* Threads hand their work on to each other, and only the first arena gets huge pages. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, MAX_HEAP_BLOCK_BYTES);
    mallopt(M_TRIM_THRESHOLD, 2 * FIRST_STEP_BYTES);
    mallopt(M_TOP_PAD, (int)MIN(FIRST_STEP_BYTES, limit / SHARE_OF_LIMIT));
    /* This is more than the heap has to spare, so it takes its first step now. */
    first_step = whole_pages((uintptr_t)sbrk(0));
    void *volatile block = malloc(STEP_BYTES / 16);
    free(block);
    mallopt(M_TOP_PAD, STEP_BYTES);
}

void heap_use_huge_pages(void)
{
    uintptr_t end = page_start((uintptr_t)sbrk(0));
    if (end > first_step)
        madvise((void *)first_step, end - first_step, MADV_HUGEPAGE);
}

void heap_reuse_for_all(void)
{
    mallopt(M_MMAP_MAX, 0);
}

/* The list shows leak checkers that the objects are not lost. */
void *heap_leave_to_exit(void *object)
{
    static GSList *objects;
    objects = g_slist_prepend(objects, object);
    return object;
}
