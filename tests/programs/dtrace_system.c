// build: -O1 -pthread
/* Makes system calls, processes and threads for the syscall and proc providers to see. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static sigjmp_buf way_out;
static char *self;

static void use_files(void)
{
    struct stat status;
    int file = open("data.txt", O_CREAT | O_WRONLY | O_TRUNC, 0600);
    if (write(file, "hello", 5) != 5 || write(file, "!", 1) != 1)
        abort();
    fstat(file, &status);
    close(file);
    stat("data.txt", &status);
    lstat("link", &status);
    open("absent.txt", O_RDONLY);
}

/* The numbers of these calls are not known until they are made. */
static void call_by_number(void)
{
    struct timespec now;
    for (int i = 0; i < 100; i++)
        syscall(i % 2 ? SYS_getppid : SYS_getuid);
    syscall(SYS_fadvise64, -1, 2L, 3L, 4L, 5L, 6L);
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
}

static void return_from_signal(int number)
{
    syscall(SYS_getgid, number);
}

static void jump_from_signal(int number)
{
    siglongjmp(way_out, number);
}

/* The signal is pending already, so each handler runs inside the call. */
static void interrupt_calls(void)
{
    sigset_t blocked, none;
    sigemptyset(&none);
    sigfillset(&blocked);
    for (int i = 0; i < 40; i++) {
        signal(SIGUSR1, i % 2 ? return_from_signal : jump_from_signal);
        sigprocmask(SIG_SETMASK, &blocked, NULL);
        kill(getpid(), SIGUSR1);
        if (!sigsetjmp(way_out, 1))
            syscall(SYS_rt_sigsuspend, &none, 8L);
    }
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static void *in_thread(void *unused)
{
    syscall(SYS_getegid);
    return unused;
}

static void start_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
}

static void start_processes(void)
{
    char *words[] = {self, "nothing", NULL};
    pid_t child = fork();
    if (!child) {
        execv("/absent", words);
        execv(self, words);
    }
    waitpid(child, NULL, 0);
    posix_spawn(&child, self, NULL, NULL, words, environ);
    waitpid(child, NULL, 0);
}

static void kill_child(void)
{
    int ready[2], status;
    pid_t child = pipe(ready) ? -1 : fork();
    if (!child && write(ready[1], "", 1) == 1)
        pause();
    if (child > 0 && read(ready[0], &status, 1) == 1)
        kill(child, SIGTERM);
    waitpid(child, &status, 0);
}

static void echo(void)
{
    char byte;
    while (read(0, &byte, 1) == 1 && write(1, &byte, 1) == 1)
        continue;
}

static void die(void)
{
    raise(SIGKILL);
}

int main(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } parts[] = {{"files", use_files},
                 {"numbers", call_by_number},
                 {"signals", interrupt_calls},
                 {"thread", start_thread},
                 {"processes", start_processes},
                 {"kill", kill_child},
                 {"echo", echo},
                 {"die", die}};
    self = words[0];
    for (int i = 1; i < count; i++)
        for (size_t k = 0; k < sizeof parts / sizeof *parts; k++)
            if (!strcmp(words[i], parts[k].name))
                parts[k].run();
    return 0;
}
