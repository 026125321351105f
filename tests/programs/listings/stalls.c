// build: -O2 -g
// Each function has one slow line, marked with an @word, and quick ones around it.
#include <stdlib.h>
#include <sys/mman.h>

enum {
    SLOTS = 1 << 25,
    PAGE = 4096
};

volatile unsigned long sink;

__attribute__((noipa)) unsigned long chase(const unsigned long *next, long turns)
{
    unsigned long sum = 0, at = 0;
    for (long i = 0; i < turns; i++) {
        at = next[at]; /* @miss */
        sum = sum * 3 + at;
    }
    return sum;
}

__attribute__((noipa)) unsigned long divide(unsigned long value, unsigned long by, long turns)
{
    for (long i = 0; i < turns; i++) {
        value /= by; /* @division */
        value |= 1UL << 63;
    }
    return value;
}

__attribute__((noipa)) void touch(char *fresh, long size)
{
    for (long i = 0; i < size; i += PAGE) {
        sink = 0;
        fresh[i] = 1; /* @fault */
    }
}

int main(void)
{
    size_t size = SLOTS * sizeof(long);
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        abort();
    madvise(memory, size, MADV_NOHUGEPAGE);
    touch(memory, (long)size);
    unsigned long *next = memory;
    for (unsigned long i = 0; i < SLOTS; i++)
        next[i] = (i * 1664525 + 1013904223) % SLOTS;
    sink = chase(next, 1500000);
    sink = divide(sink, 3, 30000000);
    return 0;
}
