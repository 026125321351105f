/*
 * Huge pages for a memfd. To allocate, map and free a small page of shared memory takes several
 * microseconds, most of all in a virtual machine, and a huge page takes a sixth of what its 512
 * small ones would. Systems seldom give shared memory huge pages by themselves, but since Linux 6.1
 * a process may ask for them.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    HUGE_PAGE_BYTES = 2 << 20
};

static inline uint64_t huge_page_start(uint64_t address)
{
    return address & -(uint64_t)HUGE_PAGE_BYTES;
}

static inline uint64_t whole_huge_pages(uint64_t size)
{
    return huge_page_start(size + HUGE_PAGE_BYTES - 1);
}

/* Maps a file, shared and writable, at an address that suits huge pages. Returns as mmap does. */
void *huge_pages_map(int fd, size_t size);
/* Makes one huge page of such a mapping, with the same contents. Others may be using it meanwhile.
 * Returns false if the kernel cannot. */
bool huge_pages_make(void *page);
