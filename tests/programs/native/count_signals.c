// Answers each empty line of its input with the signals that it has had since the last.
#include <signal.h>
#include <stdio.h>

static volatile sig_atomic_t count, numbers[64];

static void note(int number)
{
    numbers[count++ % 64] = number;
}

int main(void)
{
    struct sigaction action = {.sa_handler = note, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    for (int number = 1; number < NSIG; number++)
        sigaction(number, &action, NULL);
    int shown = 0;
    do {
        while (shown < count)
            printf("%d ", numbers[shown++ % 64]);
        puts("");
        fflush(stdout);
    } while (getchar() == '\n');
    return 0;
}
