// The C library has one implementation for memcpy and memmove.
// build: -O2 -fno-builtin -U_FORTIFY_SOURCE
#include <string.h>

static char bytes[4096];

__attribute__((noinline)) void *ends_by_moving(size_t size)
{
    return memmove(bytes + 1, bytes, size);
}

__attribute__((noinline)) void copy_and_move(void)
{
    for (size_t i = 0; i < 30000; i++) {
        memcpy(bytes, bytes + 2048, i % 2048);
        if (i % 3 == 0)
            memmove(bytes, bytes + 1, i % 2048);
        if (i % 5 == 0)
            ends_by_moving(i % 2048);
    }
}

int main(void)
{
    copy_and_move();
}
