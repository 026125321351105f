// A program attaches to its busy child again and again, as a debugger or LeakSanitizer does. A
// thread can have only one tracer, so a sampler that stops it must not be in the way. build: -O2
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
    pid_t child = fork();
    if (!child)
        for (volatile long rounds = 0;;)
            rounds++;
    int refusals = 0;
    for (int i = 0; i < 1000; i++) {
        usleep(200);
        if (ptrace(PTRACE_SEIZE, child, 0, 0) < 0) {
            refusals++;
            continue;
        }
        ptrace(PTRACE_INTERRUPT, child, 0, 0);
        waitpid(child, NULL, 0);
        ptrace(PTRACE_DETACH, child, 0, 0);
    }
    kill(child, SIGKILL);
    printf("%d refusals\n", refusals);
    return 0;
}
