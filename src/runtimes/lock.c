#include "runtimes/lock.h"

#include <pthread.h>

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

void adapter_lock(void)
{
    pthread_mutex_lock(&mutex);
}

void adapter_unlock(void)
{
    pthread_mutex_unlock(&mutex);
}

/* A child must not inherit the lock from a thread that it does not have. */
__attribute__((constructor)) static void hold_across_fork(void)
{
    pthread_atfork(adapter_lock, adapter_unlock, adapter_unlock);
}
