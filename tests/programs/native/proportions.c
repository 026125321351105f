// Three short functions whose times are as 1 : 2 : 5, since each is a chain of so many multiplies
// that wait for one another. The first is called from two places, as 1 : 3. Then a sleep of 50 ms.
// build: -O2 -fno-ipa-icf -fno-optimize-sibling-calls
#include <stdio.h>
#include <time.h>

#define CHAIN(name, length)                                                                        \
    __attribute__((noinline)) long name(long x)                                                    \
    {                                                                                              \
        __asm__ volatile(".rept " #length "\nimul %0, %0\n.endr" : "+r"(x));                       \
        return x;                                                                                  \
    }

CHAIN(one, 100)
CHAIN(two, 200)
CHAIN(five, 500)

__attribute__((noinline)) long seldom(long x)
{
    return one(x);
}

__attribute__((noinline)) long often(long x)
{
    return one(one(one(x)));
}

int main(void)
{
    long x = 3;
    for (int i = 0; i < 200000; i++) {
        x = often(seldom(x));
        for (int j = 0; j < 4; j++)
            x = five(two(x));
    }
    nanosleep(&(struct timespec){0, 50000000}, NULL);
    printf("%ld\n", x);
}
