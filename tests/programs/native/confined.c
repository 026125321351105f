// Programs that confine themselves, or ask the kernel for what calltime could disturb.
// build: -O2 -pthread -Wl,-z,now
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "common.h"
#include "filters.h"

FN void step(void)
{
    AFTER();
}

FN void work(void)
{
    for (int i = 0; i < 1000; i++)
        step();
}

static void *work_in_thread(void *unused)
{
    work();
    return unused;
}

FN void load_library(void)
{
    double (*cube_root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");
    printf("%g\n", cube_root(8));
}

static void await_child(void)
{
    int status;
    wait(&status);
    printf("child %d\n", status);
}

/* work() runs here, in a thread, in a fork, and in a program that is executed. */
static void do_everything(void)
{
    pthread_t thread;
    work();
    pthread_create(&thread, NULL, work_in_thread, NULL);
    pthread_join(thread, NULL);
    load_library();
    fflush(stdout);
    if (!fork()) {
        work();
        execl("/proc/self/exe", "confined", "work", NULL);
    }
    await_child();
}

FN void with_allow_list(void)
{
    allow_only(arguments + 2);
    do_everything();
}

FN void with_deny_list(void)
{
    forbid(arguments + 2);
    do_everything();
}

/* Two sibling namespaces, each with a process 1 that does everything. */
FN void in_namespaces(void)
{
    for (int i = 0; i < 2; i++) {
        if (!syscall(SYS_clone, CLONE_NEWUSER | CLONE_NEWPID | SIGCHLD, 0, 0, 0, 0)) {
            execl("/proc/self/exe", "confined", "with_deny_list", NULL);
            abort();
        }
    }
    await_child();
    await_child();
}

FN void forks_in_namespace(void)
{
    if (unshare(CLONE_NEWUSER | CLONE_NEWPID))
        abort();
    if (!fork()) {
        do_everything();
        exit(0);
    }
    await_child();
}

/* This is what the dynamic loader does on a machine with CET. */
FN void shadow_stack(void)
{
    enum {
        ARCH_SHSTK_ENABLE = 0x5001
    };
    printf("%ld\n", syscall(SYS_arch_prctl, ARCH_SHSTK_ENABLE, 1));
    work();
}

static long locked_kb(void)
{
    char line[200];
    long kb = -1;
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        sscanf(line, "VmLck: %ld", &kb);
    fclose(status);
    return kb;
}

FN void lock(void)
{
    int result = mlockall(atoi(arguments[2]));
    long before = locked_kb();
    (void)mmap(NULL, 1 << 20, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    printf("%d, %s locked, then %ld kB more\n", result ? errno : 0,
           before > 16 << 10 ? "too much"
           : before > 1000   ? "all"
                             : "nothing",
           locked_kb() - before);
}

/* Each wait follows some computing, so that a sample or a tick is often due just then. */
FN void uring_waits(void)
{
    struct io_uring_params parameters = {0};
    struct __kernel_timespec timeout = {.tv_nsec = 200000};
    struct io_uring_getevents_arg wait = {.ts = (unsigned long)&timeout};
    int ring = (int)syscall(SYS_io_uring_setup, 8, &parameters), surprises = 0;
    for (int i = 0; i < 400; i++) {
        count_to(500000);
        syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                &wait, sizeof wait);
        surprises += errno != ETIME;
    }
    /* Now most of the CPU time is in the call itself, where a tick then falls. */
    timeout.tv_nsec = 30000;
    for (int i = 0; i < 10000; i++) {
        syscall(SYS_io_uring_enter, ring, 0, 1, IORING_ENTER_GETEVENTS | IORING_ENTER_EXT_ARG,
                &wait, sizeof wait);
        surprises += errno != ETIME;
    }
    printf("surprises %d\n", surprises);
}

FN void live_children(void)
{
    int gate[2], ready[2];
    char byte;
    if (pipe(gate) || pipe(ready))
        abort();
    for (int i = 0; i < 150; i++) {
        if (!fork()) {
            dup2(gate[0], STDIN_FILENO);
            dup2(ready[1], STDOUT_FILENO);
            close(gate[1]);
            execl("/proc/self/exe", "confined", "work_and_wait", NULL);
        }
    }
    for (int i = 0; i < 150; i++)
        if (read(ready[0], &byte, 1) != 1)
            abort();
    close(gate[1]);
    while (wait(NULL) > 0)
        ;
}

FN void work_and_wait(void)
{
    char byte = 0;
    work();
    if (write(STDOUT_FILENO, &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) != 0)
        abort();
}

FN void daemonize(void)
{
    if (daemon(1, 0) || fork())
        return;
    spin_ms(100);
    execl("/proc/self/exe", "confined", "work", NULL);
}

SCENES(SCENE(work), SCENE(load_library), SCENE(with_allow_list), SCENE(with_deny_list),
       SCENE(in_namespaces), SCENE(forks_in_namespace), SCENE(shadow_stack), SCENE(lock),
       SCENE(uring_waits), SCENE(live_children), SCENE(work_and_wait), SCENE(daemonize))
