// Processes that are awkward to attach to. Each prints "ready", calls work() until its standard
// input ends, and prints "done".
// build: -O2 -D_GNU_SOURCE -pthread
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "../native/common.h"
#include "../native/filters.h"

FN void work(void)
{
    sleep_ms(1);
}

static void say(const char *line)
{
    puts(line);
    fflush(stdout);
}

/* Returns at the next line of input, or at its end. */
static void serve(void)
{
    char byte;
    while (!poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0))
        work();
    if (read(STDIN_FILENO, &byte, 1) < 0)
        abort();
}

FN void plain(void)
{
    say("ready");
    serve();
    say("done");
}

static void *outlive_main(void *main_thread)
{
    pthread_join((pthread_t)main_thread, NULL);
    plain();
    return NULL;
}

FN void leader_gone(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, outlive_main, (void *)pthread_self());
    pthread_exit(NULL);
}

/* With no signal handler, one blocking write writes everything. */
FN void long_write(void)
{
    static char buffer[1 << 20];
    int ends[2];
    if (pipe(ends))
        abort();
    if (!fork()) {
        close(ends[1]);
        poll(&(struct pollfd){ends[0], POLLIN, 0}, 1, -1);
        say("ready");
        serve();
        while (read(ends[0], buffer, sizeof buffer) > 0)
            ;
        return;
    }
    say(write(ends[1], buffer, sizeof buffer) == sizeof buffer ? "done" : "short write");
}

/* The kernel adds a thread that polls the ring, and never runs user code. */
FN void uring_worker(void)
{
    struct io_uring_params parameters = {.flags = IORING_SETUP_SQPOLL};
    if (syscall(SYS_io_uring_setup, 8, &parameters) < 0)
        abort();
    plain();
}

FN void filtered(void)
{
    forbid(arguments + 2);
    plain();
}

/* After a line of input it loads a library, and runs a child and a thread. */
FN void late_arrivals(void)
{
    pthread_t thread;
    say("ready");
    serve();
    double (*cube_root)(double) = dlsym(dlopen("libm.so.6", RTLD_NOW), "cbrt");
    cube_root(8);
    pthread_create(&thread, NULL, (void *(*)(void *))(void *)work, NULL);
    pthread_join(thread, NULL);
    if (!fork())
        execl("/proc/self/exe", "awkward", "child_work", NULL);
    wait(NULL);
    say("done");
}

FN void child_work(void)
{
    work();
}

FN void worker(void)
{
    while (!poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0))
        work();
    _exit(0);
}

/* An idle master with two workers, of which one has a worker of its own. */
FN void master(void)
{
    if (!fork())
        worker();
    if (!fork()) {
        if (!fork())
            say("ready");
        worker();
    }
    while (wait(NULL) > 0)
        ;
    say("done");
}

SCENES(SCENE(plain), SCENE(leader_gone), SCENE(long_write), SCENE(uring_worker), SCENE(filtered),
       SCENE(late_arrivals), SCENE(child_work), SCENE(master))
