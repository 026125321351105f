/* The layouts are those of struct_mutex.h and struct_rwlock.h, and are part of the library's ABI.
 */
#include "record/waits/glibc_locks.h"

#include "process/peek.h"

struct mutex {
    uint32_t futex, count;
    int32_t owner;
};

struct rwlock {
    uint32_t readers, writers, phase_futex, writers_futex, unused[2];
    int32_t writer;
};

/* In `readers`: it is the writers' turn, and one of them has the lock. */
enum {
    WRITE_LOCKED = 3
};

/* Readers leave only their number. A thread that waits for a writer does so on either futex. */
static pid_t writer_of(pid_t waiter, uint64_t futex)
{
    static const size_t offsets[] = {offsetof(struct rwlock, phase_futex),
                                     offsetof(struct rwlock, writers_futex)};
    for (size_t i = 0; i < sizeof offsets / sizeof *offsets; i++) {
        struct rwlock lock;
        uint64_t address = futex - offsets[i];
        if (address % sizeof address == 0 && peek(waiter, address, &lock, sizeof lock) &&
            (lock.readers & WRITE_LOCKED) == WRITE_LOCKED && !lock.unused[0] && !lock.unused[1])
            return lock.writer;
    }
    return 0;
}

pid_t glibc_locks_owner(pid_t waiter, const struct open_wait *open)
{
    struct mutex mutex;
    if (wait_cause_of_arguments(open).detail != FUTEX_USE_MUTEX)
        return writer_of(waiter, open->arguments[0]);
    return peek(waiter, open->arguments[0], &mutex, sizeof mutex) ? mutex.owner : 0;
}
