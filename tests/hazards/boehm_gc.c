// Boehm's collector stops the other threads with a signal, and looks for pointers in their stacks
// and registers. No list may lose a cell, wherever a thread was stopped.
// build: -O2 -pthread -lgc
// output: damaged 0
// expect: cons 600000
#define GC_THREADS
#include <gc.h>
#include <pthread.h>
#include <stdio.h>
#define FN __attribute__((noipa))

struct cell {
    struct cell *next;
    long value;
};

static _Atomic int damaged;

FN struct cell *cons(long value, struct cell *next)
{
    struct cell *cell = GC_MALLOC(sizeof *cell);
    *cell = (struct cell){next, value};
    return cell;
}

FN struct cell *rest(const struct cell *cell, long value)
{
    damaged += cell->value != value;
    return cell->next;
}

FN void *build_lists(void *unused)
{
    for (int round = 0; round < 200; round++) {
        struct cell *list = NULL;
        for (long i = 0; i < 1000; i++)
            list = cons(i, list);
        for (long i = 1000; i--;)
            list = rest(list, i);
        if (round % 10 == 0)
            GC_gcollect();
    }
    return unused;
}

int main(void)
{
    pthread_t threads[3];
    GC_INIT();
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, build_lists, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("damaged %d\n", damaged);
}
