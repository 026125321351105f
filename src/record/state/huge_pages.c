#include "record/state/huge_pages.h"

#include <sys/mman.h>

#include "segment/pages.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

void *huge_pages_map(int fd, size_t size)
{
    size = whole_pages(size);
    char *room = mmap(NULL, size + HUGE_PAGE_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        return room;
    char *start = (char *)whole_huge_pages((uintptr_t)room);
    if (mmap(start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == MAP_FAILED) {
        munmap(room, size + HUGE_PAGE_BYTES);
        return MAP_FAILED;
    }
    munmap(room, (size_t)(start - room));
    munmap(start + size, (size_t)(room + HUGE_PAGE_BYTES - start));
    return start;
}

bool huge_pages_make(void *page)
{
    /* The kernel passes over a range that has no page at all, and a read gives it one. */
    (void)*(volatile const char *)page;
    return madvise(page, HUGE_PAGE_BYTES, MADV_COLLAPSE) == 0;
}
