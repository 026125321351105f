/*
 * What the agent records of a thread's time off the processor.
 *
 * Each system call that can block has a hook on both sides. The first notes its arguments and the
 * time. If the call turns out to be quick, the second does nothing more. Otherwise the thread's CPU
 * clock tells how long it was away, and that *wait* is added to the *record* for its context, its
 * system call, its object and its holder.
 *
 * A lock that is free makes no system call, and so meets no hook. One that is contended is given up
 * with a FUTEX_WAKE, which the holder makes from the very function that held it. So the holder
 * leaves a *release* for the waiter to find, whatever kind of lock it is.
 *
 * Paths, addresses of sockets and holders' stacks are *labels*. All threads share them, they are
 * never freed, and each goes by its segment offset.
 */
#pragma once

#include <linux/futex.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>

/* What the arguments of a system call say about the thing that it waits for. */
enum wait_kind {
    WAIT_NONE,
    WAIT_TRANSFER,    /* the first is a descriptor, and the result a number of bytes */
    WAIT_DESCRIPTOR,  /* the first is a descriptor */
    WAIT_ACCEPT,      /* the same, and the result is a client's socket */
    WAIT_FILE_LOCK,   /* the first is the descriptor of the file */
    WAIT_CLOSE,       /* the first is a descriptor that is about to go */
    WAIT_REPLACE,     /* the second is one */
    WAIT_CLOSE_RANGE, /* all from the first to the second are */
    WAIT_PATH,        /* the first is a path */
    WAIT_PATH_AT,     /* the first is a directory's descriptor, and the second a path */
    WAIT_STORAGE,     /* for files that it does not name */
    WAIT_POLL,
    WAIT_SELECT,
    WAIT_EVENTS, /* for whatever comes next */
    WAIT_SLEEP,
    WAIT_CHILD,
    WAIT_FUTEX,
    WAIT_SEMAPHORE,
    WAIT_UNKNOWN,
    /* These are outside any hooked system call. */
    WAIT_PREEMPTED,
    WAIT_FAULT,
    WAIT_KINDS
};

// clang-format off
#define WAITING_SYSCALLS(X)                                                                        \
    X(read, TRANSFER) X(write, TRANSFER) X(pread64, TRANSFER) X(pwrite64, TRANSFER)                \
    X(readv, TRANSFER) X(writev, TRANSFER) X(preadv, TRANSFER) X(pwritev, TRANSFER)                \
    X(preadv2, TRANSFER) X(pwritev2, TRANSFER) X(recvfrom, TRANSFER) X(sendto, TRANSFER)           \
    X(recvmsg, TRANSFER) X(sendmsg, TRANSFER) X(sendfile, TRANSFER) X(splice, TRANSFER)            \
    X(copy_file_range, TRANSFER) X(getdents64, TRANSFER)                                           \
    X(recvmmsg, DESCRIPTOR) X(sendmmsg, DESCRIPTOR) X(connect, DESCRIPTOR) X(ioctl, DESCRIPTOR)    \
    X(fsync, DESCRIPTOR) X(fdatasync, DESCRIPTOR) X(sync_file_range, DESCRIPTOR)                   \
    X(syncfs, DESCRIPTOR) X(ftruncate, DESCRIPTOR) X(fallocate, DESCRIPTOR) X(fstat, DESCRIPTOR)   \
    X(accept, ACCEPT) X(accept4, ACCEPT) X(flock, FILE_LOCK) X(fcntl, FILE_LOCK)                   \
    X(close, CLOSE) X(dup2, REPLACE) X(dup3, REPLACE) X(close_range, CLOSE_RANGE)                  \
    X(open, PATH) X(creat, PATH) X(stat, PATH) X(lstat, PATH) X(access, PATH) X(readlink, PATH)    \
    X(unlink, PATH) X(rename, PATH) X(mkdir, PATH) X(rmdir, PATH) X(link, PATH) X(truncate, PATH)  \
    X(openat, PATH_AT) X(newfstatat, PATH_AT) X(statx, PATH_AT) X(faccessat, PATH_AT)              \
    X(readlinkat, PATH_AT) X(unlinkat, PATH_AT) X(renameat, PATH_AT) X(renameat2, PATH_AT)         \
    X(mkdirat, PATH_AT) X(linkat, PATH_AT)                                                         \
    X(sync, STORAGE) X(msync, STORAGE) X(io_getevents, STORAGE) X(io_uring_enter, STORAGE)         \
    X(poll, POLL) X(ppoll, POLL) X(select, SELECT) X(pselect6, SELECT)                             \
    X(epoll_wait, EVENTS) X(epoll_pwait, EVENTS) X(epoll_pwait2, EVENTS) X(pause, EVENTS)          \
    X(rt_sigsuspend, EVENTS) X(rt_sigtimedwait, EVENTS) X(msgrcv, EVENTS)                          \
    X(mq_timedreceive, EVENTS)                                                                     \
    X(nanosleep, SLEEP) X(clock_nanosleep, SLEEP) X(wait4, CHILD) X(waitid, CHILD)                 \
    X(futex, FUTEX) X(semop, SEMAPHORE) X(semtimedop, SEMAPHORE) X(restart_syscall, UNKNOWN)
// clang-format on

static inline enum wait_kind wait_kind_of(uint32_t syscall)
{
#define WAIT_KIND(name, kind) [SYS_##name] = WAIT_##kind,
    static const uint8_t kinds[] = {WAITING_SYSCALLS(WAIT_KIND)};
#undef WAIT_KIND
    return syscall < sizeof kinds ? kinds[syscall] : WAIT_NONE;
}

enum label_type {
    LABEL_PATH,    /* also what /proc shows for a pipe or an eventfd */
    LABEL_PEER,    /* the struct sockaddr that a socket is connected to */
    LABEL_LOCAL,   /* that of a socket with no peer that has an address */
    LABEL_CLIENT,  /* that of the socket that accepted it */
    LABEL_STACK,   /* the numbers of functions, innermost first */
    LABEL_LOCK,    /* the name that a runtime adapter has for a lock */
    LABEL_TOO_MANY /* stands for all that there was no room for */
};

enum {
    LABEL_MAX_BYTES = 512
};

struct label_record {
    uint16_t type, size;
    uint8_t bytes[];
};

/* What one wait was for. */
struct wait_cause {
    uint64_t address; /* of a futex; or the id of a child */
    uint32_t label;   /* or 0 */
    uint16_t syscall;
    uint8_t kind;
    uint8_t detail; /* of a futex, its enum futex_use; of a poll, how many descriptors it had */
};

/* What the operation and the value that is waited on suggest that a futex is. */
enum futex_use {
    FUTEX_USE_UNKNOWN,
    FUTEX_USE_MUTEX, /* laid out as pthread_mutex_t is, if it is one */
    FUTEX_USE_JOIN,  /* the cause's address is then the id of the thread */
    FUTEX_USE_TIMER, /* nobody woke it */
};

/* The key of a record. It has no padding, so it can be compared as bytes. */
struct wait_key {
    struct wait_cause cause;
    struct wait_cause holder_cause; /* what the holder mostly waited for; WAIT_NONE if it ran */
    uint32_t node;                  /* a segment offset */
    uint32_t holder;                /* a LABEL_STACK, or 0 */
};

/* A system call that the thread is in. */
struct open_wait {
    uint32_t kind; /* WAIT_NONE if there is none */
    uint32_t syscall;
    uint32_t node; /* a segment offset */
    uint64_t arguments[4];
    uint64_t start_ns;
    uint64_t off_cpu_ns; /* in the spans that have ended since */
    /* A signal handler may leave the call, for a while or for good. These tell. */
    const struct frame *frame;
    const struct edge *row;
    uint64_t sp;
};

static inline bool wait_kind_has_descriptor(enum wait_kind kind)
{
    return kind >= WAIT_TRANSFER && kind <= WAIT_FILE_LOCK;
}

/* As much of the cause as is known without the result, and without asking the kernel. */
static inline struct wait_cause wait_cause_of_arguments(const struct open_wait *open)
{
    struct wait_cause cause = {.syscall = (uint16_t)open->syscall, .kind = (uint8_t)open->kind};
    uint32_t first = (uint32_t)open->arguments[0], second = (uint32_t)open->arguments[1];
    uint32_t value = (uint32_t)open->arguments[2], command = second & FUTEX_CMD_MASK;
    if ((open->kind == WAIT_POLL && !second) || (open->kind == WAIT_SELECT && !first)) {
        cause.kind = WAIT_SLEEP;
    } else if (open->kind == WAIT_POLL) {
        cause.detail = (uint8_t)(second < UINT8_MAX ? second : UINT8_MAX);
    } else if (open->kind == WAIT_FUTEX) {
        /* The kernel clears a thread's id at its exit, and wakes that futex as a shared one. A
         * contended mutex holds 2. */
        cause.detail = !(second & FUTEX_PRIVATE_FLAG) && value > 3 && value < 1 << 22 &&
                               (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET)
                           ? FUTEX_USE_JOIN
                       : (command == FUTEX_WAIT && value == 2) || command == FUTEX_LOCK_PI
                           ? FUTEX_USE_MUTEX
                           : FUTEX_USE_UNKNOWN;
        cause.address = cause.detail == FUTEX_USE_JOIN ? value : open->arguments[0];
    }
    return cause;
}

enum {
    RECENT_WAITS = 64
};

/* A thread's latest waits. They tell what a holder was doing, and what a slow call waited for. */
struct recent_waits {
    uint64_t count;
    struct recent_wait {
        struct wait_cause cause;
        uint64_t ns, end_ns;
        uint32_t record;   /* a segment offset; 0 if the thread was only preempted */
    } waits[RECENT_WAITS]; /* a ring */
};

/* A timed call's waits in brief, for one that polls did not follow. */
struct main_wait {
    uint32_t record; /* of the longest, or 0 */
    uint64_t ns;     /* of all that have this record */
    uint64_t all_ns; /* of all that have any; UINT64_MAX if the earliest are forgotten */
};

static inline struct main_wait main_wait_since(const struct recent_waits *recent, uint64_t since_ns)
{
    struct main_wait found = {0};
    uint64_t count = 0, longest_ns = 0;
    for (; recent && count < recent->count && count < RECENT_WAITS; count++) {
        const struct recent_wait *wait = &recent->waits[(recent->count - 1 - count) % RECENT_WAITS];
        if (wait->end_ns <= since_ns)
            break;
        if (wait->record && wait->ns > longest_ns) {
            longest_ns = wait->ns;
            found.record = wait->record;
        }
    }
    for (uint64_t i = 0; found.record && i < count; i++) {
        const struct recent_wait *wait = &recent->waits[(recent->count - 1 - i) % RECENT_WAITS];
        found.ns += wait->record == found.record ? wait->ns : 0;
        found.all_ns += wait->record ? wait->ns : 0;
    }
    found.all_ns = count < RECENT_WAITS ? found.all_ns : UINT64_MAX;
    return found;
}

/* Whether only another thread of the same process can end the wait. */
static inline bool wait_is_endless(const struct open_wait *open)
{
    return open->kind == WAIT_FUTEX && !open->arguments[3] &&
           (open->arguments[1] & FUTEX_PRIVATE_FLAG ||
            wait_cause_of_arguments(open).detail == FUTEX_USE_JOIN);
}

struct thread_waits {
    struct open_wait open;
    struct open_wait interrupted; /* while a signal handler makes a system call of its own */
    struct wait_record *newest;
    struct recent_waits *recent;
    void *draft; /* see labels_draft */
    uint32_t record_count;
    uint8_t calm_calls[16]; /* see is_calm in agent/calls/clock.c */
    bool is_held;           /* see waits_hold */
    /* A runtime adapter has said that the call with this node waits for the lock with this label.
     */
    uint32_t lock_node, lock_label;
    uint64_t voluntary_switches, involuntary_switches, major_faults; /* when last read */
    uint64_t short_waits;                                            /* since then */
};

/* A virtual thread may leave its carrier while it waits, so the label may be one that is over. */
static inline void wait_cause_name_lock(struct wait_cause *cause, const struct thread_waits *waits)
{
    if (cause->kind == WAIT_FUTEX && waits->lock_label && waits->lock_node == waits->open.node) {
        cause->label = waits->lock_label;
        cause->address = 0;
    }
}
