// build: -g
/* Functions whose arguments dtrace must find by their DWARF, at any level of optimization. */
#include <stdlib.h>

#ifdef __clang__
#define PROBED __attribute__((noinline))
#else
#define PROBED __attribute__((noipa))
#endif
#define USE(value) __asm__ volatile("" : : "g"(value) : "memory")

enum size {
    SMALL,
    LARGE
};

typedef struct item {
    const char *name;
    enum size size;
    unsigned fresh : 1;
    int grade : 5;
    short shelf[2];
    struct item *next;
} item_t;

struct mixed {
    double weight;
    long count;
};

struct large {
    long words[4];
};

long ledger[4];

PROBED item_t *follow(const item_t *item, signed char steps)
{
    USE(steps);
    return item->next;
}

PROBED double weigh(double tare, int crates, struct mixed load, float rate, unsigned short lot)
{
    return tare + crates + load.weight + load.count + rate + lot;
}

PROBED struct large spill(int a, struct large skipped, int b, int c, int d, int e, int f, char g)
{
    skipped.words[0] += a + b + c + d + e + f + g;
    return skipped;
}

PROBED void book(long *entry)
{
    ++*entry;
}

static inline __attribute__((always_inline)) void stamp(item_t *item, int code)
{
    USE(item);
    USE(code);
    book(&ledger[1]);
    USE(item);
    USE(code);
}

PROBED void stamp_all(item_t *item, int rounds)
{
    for (int i = 0; i < rounds; i++)
        stamp(item, i);
    stamp(item->next, 40);
}

int main(int argc, char **argv)
{
    item_t rum = {.name = "rum"}, tea = {"tea", LARGE, 1, -3, {4, 5}, &rum};
    USE(follow(&tea, argc - 3));
    USE((long)weigh(argc + 0.5, -argc - 6, (struct mixed){argc, argc}, argc / 4.0f, 65534 + argc));
    USE(spill(argc, (struct large){{argc}}, argc + 1, argc + 2, argc + 3, argc + 4, argc + 5,
              argc + 6)
            .words[0]);
    stamp_all(&tea, argc + 2);
    return !argv;
}
