// main calls outer, middle and then inner, which spins; then it sleeps under `rest`. The stack is
// as awkward as the first argument says. build: -O2 -pthread -fno-optimize-sibling-calls
// -fno-ipa-icf
#include <alloca.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static volatile int sink;
static pthread_mutex_t locks[2] = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_MUTEX_INITIALIZER};
static pthread_barrier_t barrier;

KEPT void inner(void)
{
    for (clock_t until = clock() + CLOCKS_PER_SEC / 5; clock() < until;)
        for (int i = 0; i < 200000; i++)
            sink++;
}

KEPT void middle(int bytes)
{
    volatile char *room = alloca(bytes);
    room[0] = 0;
    inner();
}

KEPT void outer(void)
{
    middle(1000);
}

KEPT void rest(int bytes)
{
    volatile char *room = alloca(bytes);
    room[0] = 0;
    usleep(200000);
}

KEPT void recurse(int depth)
{
    volatile char room[200];
    room[0] = 0;
    depth ? recurse(depth - 1) : outer();
    sink += room[0];
}

KEPT void handler(int number __attribute__((unused)))
{
    outer();
}

KEPT void *worker(void *unused __attribute__((unused)))
{
    outer();
    return NULL;
}

KEPT void take_both(int first)
{
    pthread_mutex_lock(&locks[first]);
    pthread_barrier_wait(&barrier);
    if (first)
        puts("stuck"), fflush(stdout);
    pthread_mutex_lock(&locks[!first]);
}

KEPT void *rival(void *unused __attribute__((unused)))
{
    take_both(0);
    return NULL;
}

int main(int argc, char **argv)
{
    const char *how = argc > 1 ? argv[1] : "";
    pthread_t thread;
    if (!strcmp(how, "deep")) {
        recurse(2000);
    } else if (!strcmp(how, "signal")) {
        sigaction(SIGUSR1, &(struct sigaction){.sa_handler = handler}, NULL);
        raise(SIGUSR1);
    } else if (!strcmp(how, "thread")) {
        pthread_create(&thread, NULL, worker, NULL);
        pthread_join(thread, NULL);
    } else if (!strcmp(how, "deadlock")) {
        pthread_barrier_init(&barrier, NULL, 2);
        pthread_create(&thread, NULL, rival, NULL);
        take_both(1);
    } else {
        outer();
    }
    rest(3000);
    return 0;
}
