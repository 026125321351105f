// musl cancels a blocked thread only if its handler finds it at the address of the system call.
// compiler: musl-gcc
// build: -O2
// output: cancelled 30
// expect: clean_up 30
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <unistd.h>

static int ends[2];
static sem_t never;

__attribute__((noipa)) void clean_up(void *count)
{
    ++*(int *)count;
}

static void *block(void *count)
{
    pthread_cleanup_push(clean_up, count);
    if (*(int *)count % 3 == 0)
        sem_wait(&never);
    else if (*(int *)count % 3 == 1)
        sleep(1000);
    else
        while (read(ends[0], &(char){0}, 1) < 0)
            ;
    pthread_cleanup_pop(0);
    return NULL;
}

int main(void)
{
    int count = 0;
    alarm(20);
    sem_init(&never, 0, 0);
    if (pipe(ends) < 0)
        return 1;
    for (int i = 0; i < 30; i++) {
        pthread_t thread;
        pthread_create(&thread, NULL, block, &count);
        usleep(i * 100);
        pthread_cancel(thread);
        pthread_join(thread, NULL);
    }
    printf("cancelled %d\n", count);
    return 0;
}
