// Built as libraries that take SLEEP_MS to initialize and may load NESTED, and as their program.
// build: -O2 -pthread
#include <dlfcn.h>
#include <pthread.h>

#include "common.h"

#ifdef SLEEP_MS
__attribute__((constructor)) static void slow_constructor(void)
{
    sleep_ms(SLEEP_MS);
#ifdef NESTED
    dlopen(NESTED, RTLD_NOW);
#endif
}
#else
static void *load(void *path)
{
    return dlopen(path, RTLD_NOW);
}

int main(int argc, char **argv)
{
    pthread_t thread;
    void *library;
    pthread_create(&thread, NULL, load, argv[argc - 1]);
    pthread_join(thread, &library);
    return !library;
}
#endif
