/*
 * brief MS [daemon|calls]: uses that much CPU time in work(). A daemon does so after two forks
 * whose parents end at once. With `calls`, it makes a system call every few microseconds, and
 * prints the share of its time that it spent between them.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>
#include <x86intrin.h>

static volatile long sink;

static double cpu_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

__attribute__((noinline)) static void between(int steps)
{
    for (int i = 0; i < steps; i++)
        sink += i;
}

/* Returns the share of between() in the rounds that nothing interrupted. */
__attribute__((noinline)) static double work(double ms, int with_calls)
{
    double inside = 0, all = 0, quickest = INFINITY;
    for (double end = cpu_ms() + ms; cpu_ms() < end;) {
        for (int i = 0; i < 50; i++) {
            unsigned long long start = __rdtsc();
            between(3000);
            double part = (double)(__rdtsc() - start);
            if (with_calls)
                getppid();
            double round = (double)(__rdtsc() - start);
            quickest = round < quickest ? round : quickest;
            inside += round < 10 * quickest ? part : 0;
            all += round < 10 * quickest ? round : 0;
        }
    }
    return inside / all;
}

int main(int argc, char **argv)
{
    const char *how = argc > 2 ? argv[2] : "";
    if (!strcmp(how, "daemon") && (fork() || setsid() < 0 || fork()))
        return 0;
    int with_calls = !strcmp(how, "calls");
    double share = work(strtod(argv[1], NULL), with_calls);
    if (with_calls)
        printf("%f\n", share);
}
