// build: -O1 -g -fno-inline
// Five stages of different kinds. The first argument makes `checksum` do that many percent more
// work, and the second makes `parse` call a function that takes that many percent of its time.
#include <stdlib.h>
#include <string.h>

enum {
    ROUNDS = 40,
    WORDS = 1 << 16
};

static unsigned long table[WORDS];
static volatile unsigned long sink;

static unsigned long mix(unsigned long value, int steps)
{
    for (int i = 0; i < steps; i++)
        value = (value ^ value >> 29) * 0x9e3779b97f4a7c15UL + 1;
    return value;
}

static void checksum(int percent)
{
    unsigned long value = sink;
    for (int i = 0; i < 6000 * percent; i++)
        value = value * 31 + (value >> 7) + table[i % WORDS];
    sink = value;
}

static void validate(int percent)
{
    unsigned long value = sink;
    for (int i = 0; i < 5000 * percent; i++)
        value = (value ^ value >> 29) * 0x9e3779b97f4a7c15UL + 1;
    sink = value;
}

static void parse(int extra_percent)
{
    for (int i = 0; i < 5000; i++)
        table[i] = mix(i + sink, 100);
    if (extra_percent)
        validate(extra_percent);
}

static int compare(const void *a, const void *b)
{
    unsigned long first = *(const unsigned long *)a, second = *(const unsigned long *)b;
    return (first > second) - (first < second);
}

static void sort(void)
{
    qsort(table, 5000, sizeof *table, compare);
}

static void copy(void)
{
    for (int i = 0; i < 50; i++)
        memmove(table + 1, table, sizeof table - sizeof *table);
}

static void tidy(void)
{
    sink = mix(sink, 30000);
}

int main(int argc, char **argv)
{
    int more_work = argc > 1 ? atoi(argv[1]) : 0, new_function = argc > 2 ? atoi(argv[2]) : 0;
    for (int round = 0; round < ROUNDS; round++) {
        parse(new_function);
        sort();
        checksum(100 + more_work);
        copy();
        tidy();
    }
}
