// build: -O1 -pthread
/* Uses locks in known ways, for the plockstat provider to see. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <threads.h>
#include <time.h>
#include <unistd.h>

enum {
    HOLD_US = 200 * 1000,
    THREADS = 4,
    ROUNDS = 20000
};

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
mtx_t c11_mutex;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static const struct timespec long_ago = {1, 0};
static volatile int has_started;

static void make_mutex(int type)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutex_init(&mutex, &attributes);
}

static void recursive(void)
{
    make_mutex(PTHREAD_MUTEX_RECURSIVE);
    pthread_mutex_lock(&mutex);
    if (pthread_mutex_trylock(&mutex))
        abort();
    pthread_mutex_unlock(&mutex);
    pthread_mutex_unlock(&mutex);
}

static void errors(void)
{
    make_mutex(PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_unlock(&mutex);
    pthread_mutex_lock(&mutex);
    pthread_mutex_lock(&mutex);
    if (!pthread_mutex_trylock(&mutex))
        abort();
    pthread_mutex_unlock(&mutex);
}

static void await_condition(void)
{
    pthread_mutex_lock(&mutex);
    pthread_cond_timedwait(&condition, &mutex, &long_ago);
    pthread_mutex_unlock(&mutex);
}

static void c11(void)
{
    mtx_init(&c11_mutex, mtx_plain);
    mtx_lock(&c11_mutex);
    if (mtx_trylock(&c11_mutex) != thrd_busy)
        abort();
    mtx_unlock(&c11_mutex);
}

static void *take_mutex(void *unused)
{
    has_started = 1;
    pthread_mutex_lock(&mutex);
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void *write_to(void *unused)
{
    pthread_rwlock_timedwrlock(&rwlock, &long_ago);
    has_started = 1;
    pthread_rwlock_wrlock(&rwlock);
    pthread_rwlock_unlock(&rwlock);
    return unused;
}

static pthread_t keep_waiting(void *(*waiter)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, waiter, NULL);
    while (!has_started)
        usleep(1000);
    usleep(HOLD_US);
    return thread;
}

static void contended(void)
{
#ifdef __GLIBC__
    make_mutex(PTHREAD_MUTEX_ADAPTIVE_NP); /* musl's all spin */
#endif
    pthread_mutex_lock(&mutex);
    pthread_t thread = keep_waiting(take_mutex);
    pthread_mutex_unlock(&mutex);
    pthread_join(thread, NULL);
}

static void shared(void)
{
    pthread_rwlock_rdlock(&rwlock);
    pthread_t thread = keep_waiting(write_to);
    pthread_rwlock_unlock(&rwlock);
    pthread_join(thread, NULL);
}

static void unlock_mutex(void *unused)
{
    (void)unused;
    pthread_mutex_unlock(&mutex);
}

static void *await_for_ever(void *unused)
{
    pthread_mutex_lock(&mutex);
    pthread_cleanup_push(unlock_mutex, NULL);
    has_started = 1;
    while (has_started)
        pthread_cond_wait(&condition, &mutex);
    pthread_cleanup_pop(1);
    return unused;
}

static void cancelled(void)
{
    pthread_t thread = keep_waiting(await_for_ever);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
}

static void *take_often(void *unused)
{
    for (int i = 0; i < ROUNDS; i++)
        take_mutex(unused);
    return unused;
}

static void crowd(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, take_often, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"recursive", recursive},       {"errors", errors},
                 {"condition", await_condition}, {"c11", c11},
                 {"contended", contended},       {"shared", shared},
                 {"cancelled", cancelled},       {"crowd", crowd}};
    for (size_t i = 0; count > 1 && i < sizeof cases / sizeof *cases; i++)
        if (!strcmp(words[1], cases[i].name))
            cases[i].run();
    return 0;
}
