// A library whose constructor sleeps for SLEEP_MS, and then loads INNER if that is defined.
#include <dlfcn.h>
#include <unistd.h>

#ifndef SLEEP_MS
#define SLEEP_MS 0
#endif

__attribute__((constructor)) static void prepare(void)
{
    usleep(SLEEP_MS * 1000);
#ifdef INNER
    dlopen(INNER, RTLD_NOW);
#endif
}
