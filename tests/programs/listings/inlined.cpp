// Inlined functions whose calls are known, and whose CPU times are as 3 : 1. `mix` is inlined into
// both, and `drain` begins with a loop. `host` has two callers.
// build: -O2 -g -fno-unroll-loops
#include <cstdio>
#include <cstdlib>

#define INLINE   static inline __attribute__((always_inline))
#define NOINLINE __attribute__((noinline))

static volatile long sink, level;

NOINLINE void outside(long x)
{
    sink = x;
}

INLINE long mix(long x)
{
    __asm__ volatile(".rept 50\nimul %0, %0\n.endr" : "+r"(x));
    return x;
}

INLINE long heavy(long x)
{
    __asm__ volatile(".rept 250\nimul %0, %0\n.endr" : "+r"(x));
    x = mix(x);
    outside(x);
    return x + sink;
}

INLINE long light(long x)
{
    __asm__ volatile(".rept 50\nimul %0, %0\n.endr" : "+r"(x));
    return mix(x);
}

INLINE void drain()
{
    do
        level = level - 1;
    while (level > 0);
}

NOINLINE long host(long turns)
{
    long x = turns;
    for (long i = 0; i < turns; i++) {
        x = light(heavy(x));
        if (i % 100 == 0) {
            level = 7;
            drain();
        }
    }
    return x;
}

NOINLINE long first(long turns)
{
    return host(turns) + 1;
}

int main(int, char **argv)
{
    long turns = atol(argv[1]);
    printf("%ld\n", first(turns / 2) + host(turns / 2));
}
