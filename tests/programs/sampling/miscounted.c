// Linux counts no arrival on a processor for a thread that was preempted while it got ready to
// sleep. This program brings that about if it can in a moment, then works and rests in turns.
// build: -O2 -pthread -fno-optimize-sibling-calls -fno-ipa-icf
#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define KEPT __attribute__((noipa))

static volatile int done, sink;

/* While a thread runs, it has arrived once more than it has left. */
static long uncounted_arrivals(void)
{
    struct rusage usage;
    long arrivals = 0;
    getrusage(RUSAGE_THREAD, &usage);
    FILE *file = fopen("/proc/thread-self/schedstat", "r");
    int count = fscanf(file, "%*d %*d %ld", &arrivals);
    fclose(file);
    return count == 1 ? usage.ru_nvcsw + usage.ru_nivcsw + 1 - arrivals : 0;
}

static void *preempt(void *unused __attribute__((unused)))
{
    while (!done)
        usleep(20);
    return NULL;
}

static void get_miscounted(void)
{
    cpu_set_t all, one;
    pthread_t rival;
    sched_getaffinity(0, sizeof all, &all);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    pthread_create(&rival, NULL, preempt, NULL);
    while (uncounted_arrivals() < 2 && clock() < CLOCKS_PER_SEC / 2) {
        char path[64];
        pid_t child = fork();
        if (!child)
            _exit(0);
        /* Reaping the child drops this file, and the scheduler may preempt that work. */
        sprintf(path, "/proc/%d/task/%d/stat", child, child);
        (void)access(path, F_OK);
        waitpid(child, NULL, 0);
    }
    done = 1;
    pthread_join(rival, NULL);
    sched_setaffinity(0, sizeof all, &all);
}

KEPT void work(void)
{
    for (clock_t until = clock() + CLOCKS_PER_SEC / 20; clock() < until;)
        for (int i = 0; i < 200000; i++)
            sink++;
}

KEPT void rest(void)
{
    usleep(100000);
}

int main(void)
{
    get_miscounted();
    for (int i = 0; i < 6; i++) {
        work();
        rest();
    }
}
