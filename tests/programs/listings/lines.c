// Tests find a line by the @word in its comment.
#include <stdio.h>
#include <stdlib.h>

#include "kernel.h"

volatile unsigned long sink;
__attribute__((used)) float from[1024], to[1024];

__attribute__((noinline, cold)) void complain(long turn)
{
    printf("turn %ld\n", turn);
}

__attribute__((noinline)) unsigned long churn(long turns) /* @churn */
{
    unsigned long value = sink;
    for (long i = 0; i < turns; i++)
        value = stir_twice(stir_twice(value)); /* @hot */
    return value;
} /* @churn_end */

__attribute__((noinline)) void every_fourth(long turns)
{
    for (long i = 0; i < turns; i++) {
        if (i % 4 == 0) /* @test */
            sink = i;   /* @fourth */
        if (sink == 12345) {
            complain(i); /* @rare */
            complain(i + 1);
            complain(i + 2);
            complain(i + 3);
            abort();
        }
    }
}

__attribute__((noinline)) void scale(int count)
{
    for (int i = 0; i < count; i++) /* @vector */
        to[i] = from[i] * 3;
    for (int i = 0; i < count; i++)       /* @scalar */
        sink += getenv("ABSENT") != NULL; /* @getenv */
}

int main(int argc, char **argv)
{
    sink = churn(argc > 1 ? atol(argv[1]) : 10);
    every_fourth(999 + argc);
    scale(500 + argc);
    return 0;
}
