// Uses what differs in musl: its threads, their cancellation, its timers, setjmp and stdio.
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static char words[80000][10];
static size_t count;
static sem_t fired;

static int compare(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void *sort_and_wait(void *unused)
{
    for (int round = 0; round < 4; round++)
        qsort(words, count, sizeof *words, compare);
    pause();
    return unused;
}

static void fire(union sigval unused)
{
    (void)unused;
    sem_post(&fired);
}

int main(void)
{
    while (count < sizeof words / sizeof *words && scanf("%9s", words[count]) == 1)
        count++;
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_THREAD, .sigev_notify_function = fire};
    sem_init(&fired, 0, 0);
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1000000}, NULL);
    sem_wait(&fired);

    pthread_t thread;
    void *result;
    pthread_create(&thread, NULL, sort_and_wait, NULL);
    pthread_cancel(thread);
    pthread_join(thread, &result);

    jmp_buf back;
    if (!setjmp(back))
        longjmp(back, 1);
    int more_firings;
    sem_getvalue(&fired, &more_firings);
    printf("%s %d %d\n", words[count / 2], result == PTHREAD_CANCELED, more_firings);
    return 0;
}
