// Forks while another thread loads and unloads a library, and each child loads one more. A child
// can inherit the loader in mid-update, and then hangs or dies with or without calltime.
// build: -O2 -pthread -ldl
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static _Atomic int over;

static void *load_and_unload(void *unused)
{
    while (!over)
        dlclose(dlopen("libz.so.1", RTLD_NOW));
    return unused;
}

int main(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, load_and_unload, NULL);
    for (int i = 0; i < 60; i++) {
        if (fork() == 0) {
            ualarm(100000, 0);
            _exit(!dlopen("libm.so.6", RTLD_NOW));
        }
        wait(NULL);
    }
    over = 1;
    pthread_join(thread, NULL);
    puts("done");
}
