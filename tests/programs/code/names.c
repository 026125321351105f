// Functions whose names or extents a symbol table does not give plainly.
// build: -O2 -fno-builtin -lm
// expect: main 1
// expect: early 1
// expect: split 100
// expect: complain 10
// expect: dispatch 100
// expect: chosen 100
// expect: cbrt 100
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static volatile long sink;

__attribute__((constructor)) static void early(void)
{
    sink = 1;
}

__attribute__((cold, noinline)) void complain(long n)
{
    sink += n;
}

/* GCC moves the unlikely branch, and a return with it, to split.cold. */
__attribute__((noinline)) long split(long n)
{
    if (n % 10 == 0) {
        complain(n);
        return sink * 3;
    }
    return n + 1;
}

__attribute__((noinline)) long dispatch(long n)
{
    switch (n % 6) {
    case 0:
        return sink + 5;
    case 1:
        sink = n;
        /* fall through */
    case 2:
        return sink * n;
    case 3:
        return sink ^ n;
    case 4:
        return sink - n;
    default:
        return n;
    }
}

static long chosen_plain(long n)
{
    return n * 2;
}

static long chosen_fast(long n)
{
    return n + n + sink * 0;
}

__attribute__((used)) static long (*choose(void))(long)
{
    return sink ? chosen_plain : chosen_fast;
}

long chosen(long n) __attribute__((ifunc("choose")));

int main(void)
{
    double sum = 0;
    for (long n = 1; n <= 100; n++) {
        char *bytes = malloc(n);
        memset(bytes, 1, n);
        sum += (double)(split(n) + dispatch(n) + chosen(n) + bytes[0]) + cbrt((double)n);
        free(bytes);
    }
    nanosleep(&(struct timespec){0, 1000}, NULL);
    printf("%.3f\n", sum);
    return 0;
}
