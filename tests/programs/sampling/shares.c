// Threads that spend known CPU time in three functions, and print it. With "wake", each turn also
// wakes a partner thread, which is where the scheduler likes to preempt.
// build: -O2 -pthread -no-pie -fno-ipa-icf
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define BURN(name, turns)                                                                          \
    __attribute__((noinline)) void name(void)                                                      \
    {                                                                                              \
        for (unsigned long i = 0, x = 1; i < (turns); i++)                                         \
            __asm__ volatile("imul %0, %0" : "+r"(x));                                             \
    }

BURN(one, 20000)
BURN(two, 40000)
BURN(five, 100000)

static int turns, wake, ends[2];

static void *work(void *unused __attribute__((unused)))
{
    for (int i = 0; i < turns; i++) {
        one();
        two();
        if (wake && write(ends[1], "", 1) < 0)
            abort();
        five();
    }
    return NULL;
}

static void *listen(void *unused __attribute__((unused)))
{
    for (char byte; read(ends[0], &byte, 1) > 0;)
        ;
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[16], listener;
    int count = atoi(argv[1]);
    turns = atoi(argv[2]);
    wake = argc > 3 && pipe(ends) == 0 && !pthread_create(&listener, NULL, listen, NULL);
    for (int i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    printf("%ld\n", clock() * 1000);
}
