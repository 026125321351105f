// Programs that start others, end abruptly, or are hostile to a guest.
// build: -O2 -D_GNU_SOURCE -pthread
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "common.h"

extern char **environ; // NOLINT(readability-redundant-declaration)
static volatile long sink;

FN void step(void)
{
    sink++;
}

FN void work(void)
{
    for (int i = 0; i < 3000; i++)
        step();
}

static void await(pid_t child)
{
    int status;
    waitpid(child, &status, 0);
    printf("child %d\n", status);
    fflush(stdout);
}

static void *exec_from_thread(void *words)
{
    execv(arguments[0], words);
    return NULL;
}

FN void family(void)
{
    char *again[] = {arguments[0], "work", NULL};
    pid_t child = fork();
    if (!child) {
        work();
        _exit(0);
    }
    await(child);
    // NOLINTNEXTLINE(bugprone-*): this is the hazard
    if (!(child = vfork())) {
        execv("/no/such/program", again);
        execve(arguments[0], again, (char *[]){NULL});
        _exit(1);
    }
    await(child);
    posix_spawn(&child, arguments[0], NULL, NULL, again, environ);
    await(child);
    if (!(child = (pid_t)syscall(SYS_fork))) {
        pthread_t thread;
        pthread_create(&thread, NULL, exec_from_thread, again);
        pause();
    }
    await(child);
    execv("/dev/null", again);
    work();
    execv(arguments[0], again);
}

FN void outlive(void)
{
    if (fork())
        return;
    close(STDOUT_FILENO);
    close(STDERR_FILENO);
    while (access("go on", F_OK) != 0)
        sleep_ms(5);
    work();
    dlopen("libm.so.6", RTLD_NOW);
    execlp("touch", "touch", "finished", NULL);
}

FN void die(void)
{
    const char *how = arguments[2];
    work();
    sleep_ms(40);
    spin_ms(40);
    if (!strcmp(how, "_exit"))
        _exit(3);
    if (!strcmp(how, "abort"))
        abort();
    if (!strcmp(how, "segfault"))
        *(volatile int *)8 = 0;
    kill(getpid(), (int)strtol(how, NULL, 10));
    AFTER();
}

FN void linger(void)
{
    work();
    printf("%d\n", getpid());
    fflush(stdout);
    while (access("go on", F_OK) != 0)
        sleep_ms(5);
    dlopen("libm.so.6", RTLD_NOW);
    work();
    printf("done %d\n", system("exit 0"));
}

FN void spin_until_killed(void)
{
    printf("%d\n", getpid());
    fflush(stdout);
    for (;;)
        count_to(1000);
}

static pthread_barrier_t all_started;

FN void *live_thread(void *unused)
{
    work();
    pthread_barrier_wait(&all_started);
    return unused;
}

FN void live_threads(void)
{
    static pthread_t threads[1000];
    pthread_barrier_init(&all_started, NULL, 1000);
    for (int i = 0; i < 1000; i++)
        pthread_create(&threads[i], NULL, live_thread, NULL);
    for (int i = 0; i < 1000; i++)
        pthread_join(threads[i], NULL);
}

FN void *short_thread(void *unused)
{
    step();
    return unused;
}

FN void short_threads(void)
{
    for (long left = strtol(arguments[2], NULL, 10); left; left--) {
        pthread_t thread;
        pthread_create(&thread, NULL, short_thread, NULL);
        pthread_join(thread, NULL);
    }
}

/* Overwrites words all over calltime's memory, then leaves without running another hook. */
FN void scribble(void)
{
    char line[512];
    uint64_t *segment = NULL, random = strtoul(arguments[2], NULL, 10);
    FILE *maps = fopen("/proc/self/maps", "r");
    work();
    while (fgets(line, sizeof line, maps))
        if (strstr(line, "calltime (deleted)"))
            segment = (uint64_t *)strtoul(line, NULL, 16);
    pid_t self = getpid();
    for (int i = 0; segment && i < 3000; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;
        uint64_t inside = (uint64_t)segment + (random >> 8) % (1 << 18) / 16 * 16;
        segment[(random >> 33) % (1 << 15)] = i & 1 ? random >> (random >> 58) : inside;
    }
    long number = SYS_kill;
    __asm__ volatile("mov $62, %%eax; syscall"
                     : "+a"(number)
                     : "D"(self), "S"(SIGKILL)
                     : "rcx", "r11");
}

FN void generated(void)
{
    /* mov $0x10000000, %ecx; 1: dec %ecx; jnz 1b; ret */
    static const unsigned char loop[] = {0xb9, 0, 0, 0, 0x10, 0xff, 0xc9, 0x75, 0xfc, 0xc3};
    void *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    memcpy(code, loop, sizeof loop);
    ((void (*)(void))code)();
    puts("ran");
}

#define ALLOW(call)                                                                                \
    BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##call, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

FN void sandbox(void)
{
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0), ALLOW(write),
                                 ALLOW(exit_group), BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
          &(struct sock_fprog){sizeof code / sizeof *code, code});
    work();
    count_to(100000000);
    _exit(write(STDOUT_FILENO, "confined\n", 9) != 9);
}

/* Runs the rest of its arguments with perf_event_open forbidden. */
FN void without_perf(void)
{
    struct sock_filter code[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
                                 BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
                                 BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | 13),
                                 BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
              &(struct sock_fprog){sizeof code / sizeof *code, code}) == 0)
        execvp(arguments[2], arguments + 2);
    exit(1);
}

SCENES(SCENE(work), SCENE(family), SCENE(outlive), SCENE(die), SCENE(linger),
       SCENE(spin_until_killed), SCENE(live_threads), SCENE(short_threads), SCENE(scribble),
       SCENE(generated), SCENE(sandbox), SCENE(without_perf))
