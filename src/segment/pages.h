#pragma once

#include <stdint.h>
#include <sys/mman.h>

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* since Linux 5.14; before that it only fails */
#endif

enum {
    PAGE_BYTES = 4096
};

static inline uint64_t page_start(uint64_t address)
{
    return address & -(uint64_t)PAGE_BYTES;
}

static inline uint64_t whole_pages(uint64_t size)
{
    return page_start(size + PAGE_BYTES - 1);
}
