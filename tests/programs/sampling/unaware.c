// Each case does, for a while, something that a stop could disturb, and checks every result.
// build: -O2 -pthread -D_GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/io_uring.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (printf("%s: %m\n", #condition), fflush(stdout), _exit(1)))

enum {
    BYTES = 1 << 20
};

static unsigned char sent[BYTES], received[BYTES];
static char **arguments;
static double deadline;

static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec + t.tv_nsec / 1e9;
}

static void spin(double seconds)
{
    for (double until = now() + seconds; now() < until;)
        ;
}

static int goes_on(void)
{
    spin(rand() % 40 * 1e-6);
    return now() < deadline;
}

static void timeouts(void)
{
    struct timespec brief = {0, 20000};
    struct epoll_event event;
    sigset_t set;
    int epoll = epoll_create1(0), semaphore = semget(IPC_PRIVATE, 1, 0600), pair[2];
    sigemptyset(&set);
    sigaddset(&set, SIGUSR1);
    socketpair(AF_UNIX, SOCK_STREAM, 0, pair);
    setsockopt(pair[0], SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){0, 1}, sizeof(struct timeval));
    for (int i = 0; goes_on(); i++) {
        CHECK(sigtimedwait(&set, NULL, &brief) < 0 && errno == EAGAIN);
        goes_on();
        CHECK(semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &brief) < 0 && errno == EAGAIN);
        goes_on();
        CHECK(nanosleep(&brief, NULL) == 0);
        goes_on();
        CHECK(i % 4 || epoll_wait(epoll, &event, 1, 1) == 0);
        goes_on();
        CHECK(i % 32 || (read(pair[0], received, 1) < 0 && errno == EAGAIN));
    }
    semctl(semaphore, 0, IPC_RMID);
}

static void io_uring(void)
{
    struct io_uring_params p = {0};
    int ring = syscall(SYS_io_uring_setup, 1, &p);
    if (ring < 0)
        exit(77);
    char *rings = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
    struct io_uring_sqe *entry =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
    struct __kernel_timespec brief = {0, 30000};
    for (unsigned i = 1; goes_on(); i++) {
        *entry = (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (long)&brief, .len = 1};
        *(volatile unsigned *)(rings + p.sq_off.tail) = i;
        CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
        CHECK(*(volatile unsigned *)(rings + p.cq_off.tail) == i);
        *(volatile unsigned *)(rings + p.cq_off.head) = i;
    }
}

#define PIECES(buffer)                                                                             \
    {                                                                                              \
        {buffer, 100000}, {buffer, 0}, {(buffer) + 100000, 7},                                     \
        {                                                                                          \
            (buffer) + 100007, BYTES - 100007                                                      \
        }                                                                                          \
    }

static void receive(int fd, int is_socket)
{
    struct iovec pieces[] = PIECES(received);
    for (int i = 0;; i++) {
        ssize_t count = 0, more = 1;
        if (is_socket)
            count = i % 2 ? recv(fd, received, BYTES, MSG_WAITALL)
                          : recvmsg(fd, &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 4},
                                    MSG_WAITALL);
        for (; !is_socket && more > 0 && count < BYTES; count += more)
            more = read(fd, received + count, BYTES - count);
        if (!count)
            _exit(0);
        CHECK(count == BYTES);
        CHECK(!memcmp(sent, received, BYTES));
        memset(received, 0, BYTES);
    }
}

static void transfer(int is_socket)
{
    struct iovec pieces[] = PIECES(sent);
    int ends[2], status, file = memfd_create("", 0);
    for (int i = 0; i < BYTES; i++)
        sent[i] = rand();
    CHECK(write(file, sent, BYTES) == BYTES);
    CHECK((is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends)) == 0);
    if (!fork()) {
        close(ends[1]);
        receive(ends[0], is_socket);
    }
    close(ends[0]);
    while (goes_on()) {
        CHECK(write(ends[1], sent, BYTES) == BYTES);
        CHECK(writev(ends[1], pieces, 4) == BYTES);
        if (!is_socket)
            continue;
        CHECK(send(ends[1], sent, BYTES, 0) == BYTES);
        CHECK(sendmsg(ends[1], &(struct msghdr){.msg_iov = pieces, .msg_iovlen = 4}, 0) == BYTES);
        CHECK(sendfile(ends[1], file, &(off_t){0}, BYTES) == BYTES);
    }
    close(ends[1]);
    CHECK(wait(&status) > 0 && status == 0);
}

static void pipes(void)
{
    transfer(0);
}

static void sockets(void)
{
    transfer(1);
}

static void devices(void)
{
    struct iovec pieces[] = PIECES(received);
    int zero = open("/dev/zero", O_RDONLY), random = open("/dev/urandom", O_RDONLY);
    while (goes_on()) {
        CHECK(getrandom(received, BYTES, 0) == BYTES);
        CHECK(readv(zero, pieces, 4) == BYTES && !memcmp(received, sent, BYTES));
        CHECK(read(random, received, BYTES) == BYTES);
        CHECK(pread(zero, received, BYTES, 0) == BYTES && !memcmp(received, sent, BYTES));
    }
}

/* Calls that are short by nature must not be made to wait for more. */
static void short_by_nature(void)
{
    int ends[2], datagrams[2];
    CHECK(pipe(ends) == 0 && socketpair(AF_UNIX, SOCK_DGRAM, 0, datagrams) == 0);
    fcntl(ends[1], F_SETFL, O_NONBLOCK);
    while (goes_on()) {
        ssize_t count = write(ends[1], sent, BYTES);
        CHECK(count > 0 && read(ends[0], received, BYTES) == count);
        CHECK(send(datagrams[1], sent, 50000, 0) == 50000);
        CHECK(recv(datagrams[0], received, BYTES, MSG_WAITALL) == 50000);
    }
}

static volatile int handled;

static void count_signal(int number __attribute__((unused)), siginfo_t *info,
                         void *context __attribute__((unused)))
{
    handled += info->si_value.sival_int == handled;
}

static void signals(void)
{
    struct epoll_event event;
    int epoll = epoll_create1(0);
    sigset_t blocked, open;
    sigaction(SIGRTMIN, &(struct sigaction){.sa_sigaction = count_signal, .sa_flags = SA_SIGINFO},
              NULL);
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGRTMIN);
    for (int i = 0; now() < deadline; i += 2) {
        sigqueue(getpid(), SIGRTMIN, (union sigval){i});
        sigprocmask(SIG_BLOCK, &blocked, &open);
        sigqueue(getpid(), SIGRTMIN, (union sigval){i + 1});
        CHECK(epoll_pwait(epoll, &event, 1, 5000, &open) < 0 && errno == EINTR);
        sigprocmask(SIG_SETMASK, &open, NULL);
        CHECK(handled == i + 2);
    }
}

static void job_control(void)
{
    volatile long *progress =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    int status, child = fork();
    while (!child && now() < deadline + 10)
        ++*progress;
    while (child && goes_on()) {
        usleep(300);
        kill(child, SIGSTOP);
        CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
        long before = *progress;
        usleep(300);
        CHECK(*progress == before);
        kill(child, SIGCONT);
        CHECK(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
    }
    kill(child, SIGKILL);
    CHECK(waitpid(child, &status, 0) == child && WTERMSIG(status) == SIGKILL);
}

static void *work_briefly(void *unused __attribute__((unused)))
{
    spin(0.003);
    return NULL;
}

static void *execute_true(void *unused __attribute__((unused)))
{
    spin(0.003);
    execl("/bin/true", "true", NULL);
    return NULL;
}

/* Children end in every way: by exit, a signal, an exec from a second thread, or its outliving the
 * first. */
static void endings(void)
{
    for (int i = 0, status; goes_on(); i++) {
        pthread_t thread;
        if (!fork()) {
            pthread_create(&thread, NULL, i % 4 == 2 ? execute_true : work_briefly, NULL);
            spin(i % 4 == 2 ? 10 : 0.0025);
            if (i % 4 == 1)
                raise(SIGKILL);
            if (i % 4 == 3)
                pthread_exit(NULL);
            _exit(0);
        }
        CHECK(wait(&status) > 0 && status == (i % 4 == 1 ? SIGKILL : 0));
    }
}

/* Seizing a thread and interrupting it are two system calls. A request that falls between them is
 * refused and cannot be made again, which is about one in a hundred at this test's rate. */
static void trace_me(void)
{
    int tries = 0, refusals = 0;
    for (int status; goes_on(); tries++) {
        if (!fork()) {
            spin(0.003);
            _exit(ptrace(PTRACE_TRACEME, 0, 0, 0) < 0);
        }
        CHECK(wait(&status) > 0 && WIFEXITED(status));
        refusals += WEXITSTATUS(status);
    }
    CHECK(refusals <= 2 + tries / 20);
}

/* The next argument is a setuid copy of this program. Many arguments make its exec slow. */
static void setuid_exec(void)
{
    static char *words[20000];
    for (int i = 0; i < 19999; i++)
        words[i] = "privileged";
    for (int status; goes_on();) {
        if (!fork()) {
            spin(0.002);
            execv(arguments[3], words);
        }
        CHECK(wait(&status) > 0 && status == 0);
    }
}

int main(int argc, char **argv)
{
    if (!strcmp(argv[1], "privileged"))
        return argc != 19999 || geteuid() == getuid();
    arguments = argv;
    deadline = now() + atof(argv[2]);
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {
        {"timeouts", timeouts}, {"io_uring", io_uring},       {"pipes", pipes},
        {"sockets", sockets},   {"devices", devices},         {"short_by_nature", short_by_nature},
        {"signals", signals},   {"job_control", job_control}, {"endings", endings},
        {"trace_me", trace_me}, {"setuid_exec", setuid_exec}};
    size_t i = 0;
    while (strcmp(argv[1], cases[i].name) != 0)
        CHECK(++i < sizeof cases / sizeof *cases);
    cases[i].run();
    puts("unaware");
}
