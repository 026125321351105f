#pragma once

#include <stdint.h>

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
