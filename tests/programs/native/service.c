// A process to attach to: threads that are busy, allocating, starting threads and blocked.
// It checks its own results, and ends when its standard input does.
// build: -O2 -D_GNU_SOURCE -pthread
#include <link.h>
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/prctl.h>

#include "common.h"

static volatile int stopping, failures;

FN long twice(long x)
{
    return 2 * x;
}
FN long plus_one(long x)
{
    return twice(x) / 2 + 1;
}

FN void *computing(void *unused)
{
    for (long i = 0; !stopping; i++)
        if (plus_one(i) != i + 1)
            failures++;
    return unused;
}

FN void *briefly(void *unused)
{
    return unused;
}

static int ignore_module(struct dl_phdr_info *module, size_t size, void *unused)
{
    return !module || !size || unused;
}

FN void *churning(void *unused)
{
    for (size_t i = 0; !stopping; i++) {
        pthread_t thread;
        char *volatile block = malloc(i % 5000);
        free(block);
        if (i % 2000)
            continue;
        dl_iterate_phdr(ignore_module, NULL); /* it holds the loader's lock */
        if (pthread_create(&thread, NULL, briefly, NULL) || pthread_join(thread, NULL))
            failures++;
    }
    return unused;
}

FN void *sleeping(void *unused)
{
    while (!stopping)
        sleep_ms(20);
    return unused;
}

FN void await_input(int may_retry)
{
    struct epoll_event event = {.events = EPOLLIN};
    int epoll = epoll_create1(0);
    epoll_ctl(epoll, EPOLL_CTL_ADD, STDIN_FILENO, &event);
    puts("ready");
    fflush(stdout);
    while (epoll_wait(epoll, &event, 1, -1) != 1)
        failures += !may_retry;
}

int main(int argc, char **argv)
{
    void *(*const bodies[])(void *) = {computing, churning, sleeping};
    pthread_t threads[3];
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, bodies[i], NULL);
    await_input(!strcmp(argv[argc - 1], "retry"));
    stopping = 1;
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("failures %d\n", failures);
    return failures != 0;
}
