// Each of N threads makes the same number of calls.
// build: -O2 -pthread
#include <pthread.h>
#include <stdlib.h>

__attribute__((noipa)) long step(long x) { return x + 1; }

static void *work(void *calls)
{
    long x = 0;
    while (x < (long)calls)
        x = step(x);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[64];
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, (void *)(128000000 / count));
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    return 0;
}
