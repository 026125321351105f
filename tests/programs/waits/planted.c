// Waits of each kind. Each function prints its name and how long it was off the processor.
// build: -O2 -pthread
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FN __attribute__((noinline, noipa))

enum {
    HOLD_US = 100000
};

static long read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static long off_cpu(void)
{
    return read_clock(CLOCK_MONOTONIC) - read_clock(CLOCK_THREAD_CPUTIME_ID);
}

#define CLOCKED(...)                                                                               \
    do {                                                                                           \
        long before = off_cpu();                                                                   \
        __VA_ARGS__;                                                                               \
        printf("%s %ld\n", __func__, off_cpu() - before);                                          \
    } while (0)

static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, *heap_lock;
static pthread_rwlock_t index_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t work_ready = PTHREAD_COND_INITIALIZER;
static sem_t slots, started;
static int channel[2], listener;

/* Runs `waiter` once `other` has posted `started` on a thread of its own. */
static void against(void *(*other)(void *), void (*waiter)(void))
{
    pthread_t thread;
    pthread_create(&thread, NULL, other, NULL);
    sem_wait(&started);
    waiter();
    pthread_join(thread, NULL);
}

static void dawdle(void)
{
    sem_post(&started);
    usleep(HOLD_US);
}

FN void *rebuild_table(void *unused)
{
    pthread_mutex_lock(&table_lock);
    dawdle();
    pthread_mutex_unlock(&table_lock);
    return unused;
}

FN void look_up(void)
{
    CLOCKED(pthread_mutex_lock(&table_lock));
    pthread_mutex_unlock(&table_lock);
}

FN void *crunch(void *unused)
{
    pthread_mutex_lock(heap_lock);
    sem_post(&started);
    for (long end = read_clock(CLOCK_MONOTONIC) + HOLD_US * 1000L;
         read_clock(CLOCK_MONOTONIC) < end;)
        ;
    pthread_mutex_unlock(heap_lock);
    return unused;
}

FN void take_heap_lock(void)
{
    CLOCKED(pthread_mutex_lock(heap_lock));
    pthread_mutex_unlock(heap_lock);
}

FN void *write_index(void *unused)
{
    pthread_rwlock_wrlock(&index_lock);
    dawdle();
    pthread_rwlock_unlock(&index_lock);
    return unused;
}

FN void read_index(void)
{
    CLOCKED(pthread_rwlock_rdlock(&index_lock));
    pthread_rwlock_unlock(&index_lock);
}

FN void *use_slot(void *unused)
{
    dawdle();
    sem_post(&slots);
    return unused;
}

FN void take_slot(void)
{
    CLOCKED(sem_wait(&slots));
}

FN void *hold_file(void *unused)
{
    int file = open("guard", O_CREAT | O_RDWR, 0600);
    flock(file, LOCK_EX);
    dawdle();
    close(file);
    return unused;
}

FN void lock_file(void)
{
    int file = open("guard", O_RDWR);
    CLOCKED(flock(file, LOCK_EX));
    close(file);
}

FN void *produce(void *unused)
{
    dawdle();
    return write(channel[1], "12345", 5) < 0 ? NULL : unused;
}

FN void read_pipe(void)
{
    char bytes[16];
    CLOCKED((void)!read(channel[0], bytes, sizeof bytes));
}

FN void *serve(void *unused)
{
    dawdle();
    int client = accept(listener, NULL, NULL);
    send(client, "hello", 5, 0);
    close(client);
    return unused;
}

FN void ask_server(void)
{
    struct sockaddr_in address;
    char reply[16];
    getsockname(listener, (void *)&address, &(socklen_t){sizeof address});
    int server = socket(AF_INET, SOCK_STREAM, 0);
    CLOCKED((void)!connect(server, (void *)&address, sizeof address),
            poll(&(struct pollfd){server, POLLIN, 0}, 1, -1), recv(server, reply, sizeof reply, 0));
    printf("port %d\n", ntohs(address.sin_port));
    close(server);
}

static const char *fifo;

FN void *feed_fifo(void *unused)
{
    int file = open(fifo, O_RDWR);
    dawdle();
    (void)!write(file, "x", 1);
    close(file);
    return unused;
}

/* Each call gets the same descriptor, for another file. */
FN void read_fifo(void)
{
    char byte;
    int file = open(fifo, O_RDWR);
    CLOCKED((void)!read(file, &byte, 1));
    close(file);
}

FN void nap(void)
{
    CLOCKED(usleep(HOLD_US / 2), usleep(HOLD_US / 2));
}

FN void wait_for_work(void)
{
    struct timespec end;
    clock_gettime(CLOCK_REALTIME, &end);
    end.tv_sec += (end.tv_nsec + HOLD_US * 1000L) / 1000000000;
    end.tv_nsec = (end.tv_nsec + HOLD_US * 1000L) % 1000000000;
    pthread_mutex_lock(&table_lock);
    CLOCKED(pthread_cond_timedwait(&work_ready, &table_lock, &end));
    pthread_mutex_unlock(&table_lock);
}

FN void await_latch(void)
{
    CLOCKED(epoll_wait(epoll_create(1), &(struct epoll_event){0}, 1, HOLD_US / 1000));
}

FN void RowLockWait(void)
{
    await_latch();
    asm volatile("");
}

FN void ask_replicas(void)
{
    struct sockaddr_in address;
    struct pollfd servers[3];
    getsockname(listener, (void *)&address, &(socklen_t){sizeof address});
    for (int i = 0; i < 3; i++) {
        servers[i] = (struct pollfd){socket(AF_INET, SOCK_STREAM, 0), POLLIN, 0};
        (void)!connect(servers[i].fd, (void *)&address, sizeof address);
    }
    CLOCKED(poll(servers, 3, -1));
}

FN void *slow_job(void *unused)
{
    usleep(HOLD_US);
    return unused;
}

FN void join_job(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, slow_job, NULL);
    CLOCKED(pthread_join(thread, NULL));
}

FN void run_child(void)
{
    fflush(stdout);
    pid_t child = fork();
    if (!child)
        _exit(execlp("sleep", "sleep", "0.1", NULL));
    CLOCKED(waitpid(child, NULL, 0));
}

static void each_kind(void)
{
    heap_lock = calloc(1, sizeof *heap_lock);
    listener = socket(AF_INET, SOCK_STREAM, 0);
    struct sockaddr_in any_port = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}, {0}};
    if (bind(listener, (void *)&any_port, sizeof any_port) || listen(listener, 8))
        exit(1);
    against(rebuild_table, look_up);
    against(crunch, take_heap_lock);
    against(write_index, read_index);
    against(use_slot, take_slot);
    against(hold_file, lock_file);
    against(produce, read_pipe);
    against(serve, ask_server);
    against(serve, ask_replicas);
    RowLockWait();
    for (int i = 0; i < 2; i++) {
        mkfifo(fifo = i ? "token=hunter2" : "first", 0600);
        against(feed_fifo, read_fifo);
    }
    nap();
    wait_for_work();
    join_job();
    run_child();
}

static inline __attribute__((always_inline)) void compute(void)
{
    long end = read_clock(CLOCK_THREAD_CPUTIME_ID) + HOLD_US * 1000L;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end)
        for (volatile int i = 0; i < 100000; i++)
            ;
}

FN void *spin(void *unused)
{
    CLOCKED(compute());
    return unused;
}

static void crowd_one_processor(void)
{
    cpu_set_t one;
    pthread_t threads[3];
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, spin, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
}

FN void touch_pages(const volatile char *pages, size_t size)
{
    CLOCKED(for (size_t at = 0; at < size; at += 4096) pages[at]);
}

FN void save(int file)
{
    CLOCKED(fsync(file));
}

static void use_disk(void)
{
    static char block[4 << 20];
    int file = open("data", O_CREAT | O_RDWR, 0600);
    (void)!write(file, memset(block, 1, sizeof block), sizeof block);
    save(file);
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
    char *pages = mmap(NULL, sizeof block, PROT_READ, MAP_SHARED, file, 0);
    madvise(pages, sizeof block, MADV_RANDOM);
    touch_pages(pages, sizeof block);
}

static sigjmp_buf timed_out;
static volatile int alarms;

static void on_alarm(int number)
{
    (void)number, (void)!write(STDERR_FILENO, "", 0);
    if (++alarms == 5)
        siglongjmp(timed_out, 1);
}

FN void read_until_alarm(void)
{
    static long before;
    char byte;
    before = off_cpu();
    if (!sigsetjmp(timed_out, 1))
        (void)!read(channel[0], &byte, 1);
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%s %ld\n", __func__, off_cpu() - before);
}

static void be_interrupted(void)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm, .sa_flags = SA_RESTART}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, HOLD_US / 4}, {0, HOLD_US / 4}}, NULL);
    read_until_alarm();
    nap();
}

static void *feed_late(void *unused)
{
    usleep(HOLD_US);
    (void)!write(channel[1], "x", 1);
    return unused;
}

/* As select(getdtablesize(), ...) does, it names far more descriptors than its set has room for. */
FN void select_widely(void)
{
    enum {
        DESCRIPTORS = 1 << 20
    };
    fd_set *set = mmap(NULL, DESCRIPTORS / 8, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    pthread_t thread;
    mprotect(set, sizeof *set, PROT_READ | PROT_WRITE);
    FD_SET(channel[0], set);
    pthread_create(&thread, NULL, feed_late, NULL);
    CLOCKED(select(DESCRIPTORS, set, NULL, NULL, NULL));
}

static void *feed_fifos(void *unused)
{
    char name[32];
    for (int i = 0; i < 1500; i++) {
        sprintf(name, "fifo%d", i);
        usleep(100);
        close(open(name, O_WRONLY));
    }
    return unused;
}

FN void make_fifos(void)
{
    char name[32];
    pthread_t thread;
    for (int i = 0; i < 1500; i++)
        sprintf(name, "fifo%d", i), mkfifo(name, 0600);
    pthread_create(&thread, NULL, feed_fifos, NULL);
}

FN void open_many(void)
{
    char name[32];
    make_fifos();
    CLOCKED(for (int i = 0; i < 1500; i++) sprintf(name, "fifo%d", i), close(open(name, O_RDONLY)));
}

FN void doze(void)
{
    usleep(20);
    asm volatile("");
}

static void doze_often(void)
{
    for (int i = 0; i < 20; i++)
        doze();
}

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t ledger = PTHREAD_RWLOCK_INITIALIZER, journal = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t all_hold;

FN void *transfer(void *unused)
{
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&all_hold);
    pthread_rwlock_rdlock(&ledger);
    return unused;
}

FN void *audit(void *unused)
{
    pthread_rwlock_wrlock(&ledger);
    pthread_barrier_wait(&all_hold);
    pthread_rwlock_wrlock(&journal);
    return unused;
}

FN void *archive(void *unused)
{
    pthread_rwlock_wrlock(&journal);
    pthread_barrier_wait(&all_hold);
    pthread_mutex_lock(&accounts);
    return unused;
}

FN void await_input(void)
{
    char byte;
    CLOCKED((void)!read(STDIN_FILENO, &byte, 1));
}

static void deadlock(void)
{
    pthread_t thread;
    pthread_barrier_init(&all_hold, NULL, 4);
    pthread_create(&thread, NULL, transfer, NULL);
    pthread_create(&thread, NULL, audit, NULL);
    pthread_create(&thread, NULL, archive, NULL);
    pthread_barrier_wait(&all_hold);
    puts("ready 0");
    fflush(stdout);
    await_input();
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*play)(void);
    } scenes[] = {{"kinds", each_kind},  {"crowd", crowd_one_processor},
                  {"disk", use_disk},    {"signals", be_interrupted},
                  {"many", open_many},   {"deadlock", deadlock},
                  {"brief", doze_often}, {"select", select_widely}};
    sem_init(&slots, 0, 0);
    sem_init(&started, 0, 0);
    if (argc < 2 || pipe(channel))
        return 1;
    for (size_t i = 0; i < sizeof scenes / sizeof *scenes; i++)
        if (strcmp(argv[1], scenes[i].name) == 0)
            scenes[i].play();
}
