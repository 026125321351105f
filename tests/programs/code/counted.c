// Blocks that threads share, and blocks that a longjmp or an exit leaves in the middle.
// build: -O2 -pthread
#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

#define THREADS 4
#define ROUNDS  500000

static jmp_buf retry;
static volatile long sink;

/* Four instructions run `rounds` times, of which a branch is taken a quarter of the time. */
void spin(long rounds);
__asm__(".text\n"
        ".type spin, @function\n"
        "spin:\n"
        "1:  test $3, %dil\n"
        "    jz 2f\n"
        "    nop\n"
        "2:  dec %rdi\n"
        "    jnz 1b\n"
        "    ret\n"
        ".size spin, . - spin\n");

static void *work(void *unused)
{
    spin(ROUNDS);
    return unused;
}

__attribute__((noinline)) void leave_if(long n)
{
    if (n == 9)
        exit(0);
    if (n % 2)
        longjmp(retry, 1);
}

__attribute__((noinline)) void interrupted(long n)
{
    leave_if(n);
    sink++;
}

int main(void)
{
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    for (volatile long n = 0;; n++)
        if (!setjmp(retry))
            interrupted(n);
}
