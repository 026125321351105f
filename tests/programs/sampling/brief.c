/*
 * brief MS [daemon|calls]: uses that much CPU time in work(). A daemon does so after two forks
 * whose parents end at once. With `calls`, it makes a system call every few microseconds, and
 * prints the share of its time that it spent between them.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static volatile long sink;

static double ms_on(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

__attribute__((noinline)) static void between(int steps)
{
    for (int i = 0; i < steps; i++)
        sink += i;
}

/* Returns the CPU time of one round. */
__attribute__((noinline)) static double work(double ms, int with_calls)
{
    double start = ms_on(CLOCK_THREAD_CPUTIME_ID), used = 0;
    int batches = 0;
    for (; used < ms; batches++) {
        for (int i = 0; i < 50; i++) {
            between(3000);
            if (with_calls)
                getppid();
        }
        used = ms_on(CLOCK_THREAD_CPUTIME_ID) - start;
    }
    return used / batches;
}

int main(int argc, char **argv)
{
    double ms = strtod(argv[1], NULL);
    const char *how = argc > 2 ? argv[2] : "";
    if (!strcmp(how, "daemon") && (fork() || setsid() < 0 || fork()))
        return 0;
    if (strcmp(how, "calls") != 0)
        return work(ms, 0) <= 0;
    double quiet = work(ms / 20, 0);
    printf("%f\n", quiet / work(ms, 1));
}
