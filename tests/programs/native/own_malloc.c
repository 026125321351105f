// The program brings its own malloc, which a guest must not use.
// build: -O2 -fno-builtin
#include "common.h"

static char heap[1 << 20];
static size_t used, calls;

FN void *malloc(size_t size)
{
    calls++;
    used += (size + 15) & ~(size_t)15;
    return heap + used - ((size + 15) & ~(size_t)15);
}

FN void free(void *block)
{
    (void)block;
}

int main(void)
{
    for (int i = 0; i < 100; i++)
        free(strdup("text"));
    if (chdir("/") != 0)
        return 1;
    puts("first");
    printf("%zu\n", calls);
    return 0;
}
