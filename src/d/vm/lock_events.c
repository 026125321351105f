/*
 * Fires the probes of the plockstat provider, from the calls of the C library's locking functions.
 *
 *     entry                  release, or spin if the mutex is held and is of a kind that spins
 *     a wait on its futex    spun, block
 *     return                 spun or blocked, then acquire or error
 *
 * `release` comes before the function runs, so that it precedes the next holder's `acquire`. What
 * the result will be, and all else that the arguments do not tell, is read from the lock itself.
 * These functions call one another, so only a thread's outermost call counts.
 */
#include <errno.h>
#include <linux/futex.h>
#include <threads.h>

#include "arch/guest.h"
#include "d/vm/events.h"
#include "segment/pages.h"

/* The first members of each library's locks, which are part of its ABI. */
struct glibc_mutex {
    uint32_t futex, count, owner, users, kind;
};

struct glibc_rwlock {
    uint32_t readers, writers, futexes[2], unused[2], writer;
};

struct musl_mutex {
    uint32_t kind, futex, waiters, unused[2], count;
};

enum {
    KIND_MASK = 3,
    KIND_RECURSIVE = 1,
    KIND_ERRORCHECK = 2,
    GLIBC_KIND_ADAPTIVE = 3,
    GLIBC_ROBUST_OR_INHERITING = 16 | 32, /* the futex holds the owner */
    MUSL_CHECKING_KINDS = 15,
    MUSL_WRITE_LOCKED = INT32_MAX,
    FUTEX_BYTES = 16 /* every futex of a lock is this near its start */
};

struct mutex {
    bool is_held_again; /* its owner has locked it more than once */
    bool checks_owner;
    bool would_spin;
    int32_t owner; /* if it checks */
};

static struct mutex read_mutex(const struct script_lock_function *function, uint64_t address)
{
    if (function->is_musl) {
        const volatile struct musl_mutex *mutex = (const void *)address;
        return (struct mutex){(mutex->kind & KIND_MASK) == KIND_RECURSIVE && mutex->count > 0,
                              mutex->kind & MUSL_CHECKING_KINDS, mutex->futex && !mutex->waiters,
                              mutex->futex & FUTEX_TID_MASK};
    }
    const volatile struct glibc_mutex *mutex = (const void *)address;
    uint32_t kind = mutex->kind & KIND_MASK;
    bool futex_has_owner = mutex->kind & GLIBC_ROBUST_OR_INHERITING;
    return (struct mutex){kind == KIND_RECURSIVE && mutex->count > 1,
                          kind == KIND_RECURSIVE || kind == KIND_ERRORCHECK || futex_has_owner,
                          kind == GLIBC_KIND_ADAPTIVE && !futex_has_owner && mutex->futex,
                          futex_has_owner ? mutex->futex & FUTEX_TID_MASK : mutex->owner};
}

static bool is_writer(const struct script_lock_function *function, uint64_t address, int32_t tid)
{
    return function->is_musl
               ? (*(const volatile uint32_t *)address & MUSL_WRITE_LOCKED) == MUSL_WRITE_LOCKED
               : ((const volatile struct glibc_rwlock *)address)->writer == (uint32_t)tid;
}

static const struct script_lock_function *function_of(const struct observation *observation,
                                                      const struct script_open_lock *open)
{
    return events_site_table_at(observation, open->function);
}

static bool is_rwlock(const struct script_lock_function *function)
{
    return function->operation >= RWLOCK_READ;
}

/* Each probe's first argument is the lock. A read-write lock's next says whether it is to write. */
static void fire(const struct observation *observation, const struct script_open_lock *open,
                 enum script_lock_probe probe, uint64_t detail)
{
    const struct script_lock_function *function = function_of(observation, open);
    uint64_t arguments[] = {open->lock, is_rwlock(function) ? open->is_to_write : detail,
                            is_rwlock(function) ? detail : 0};
    events_fire_in_lock(observation, function->sites[probe], arguments);
}

static void enter_mutex_function(const struct observation *observation,
                                 struct script_open_lock *open)
{
    const struct script_lock_function *function = function_of(observation, open);
    struct mutex mutex = read_mutex(function, open->lock);
    bool is_owner = mutex.checks_owner && mutex.owner == observation->tid;
    if (function->operation == MUTEX_LOCK) {
        if ((open->is_spinning = mutex.would_spin && !is_owner))
            fire(observation, open, LOCK_SPIN, 0);
    } else if (function->operation != MUTEX_TRY && (is_owner || !mutex.checks_owner)) {
        open->has_released = true;
        fire(observation, open, LOCK_RELEASE, mutex.is_held_again);
    }
}

/* musl runs a cancelled thread's clean-up from inside its wait for a condition. That wait has
 * locked the mutex again by then, and would otherwise call no more of these functions. */
static void end_cancelled_wait(const struct observation *observation, struct script_thread *thread,
                               const struct script_lock_function *called)
{
    struct script_open_lock *open = &thread->open_lock;
    if (!thread->lock_depth || !called->is_musl ||
        function_of(observation, open)->operation != MUTEX_AWAIT_CONDITION)
        return;
    if (thread->lock_depth == open->relocking_depth) {
        struct observation unseen = *observation;
        unseen.registers = NULL;
        thread->lock_depth = 1;
        lock_events_return(&unseen);
    } else if (called->operation == MUTEX_LOCK && !open->relocking_depth) {
        open->relocking_depth = thread->lock_depth;
    }
}

void lock_events_entry(const struct observation *observation, uint32_t serial,
                       uint32_t lock_function)
{
    struct script_thread *thread = events_own_thread(observation);
    if (thread)
        end_cancelled_wait(observation, thread, events_site_table_at(observation, lock_function));
    if (!thread || thread->lock_depth++)
        return;
    struct script_open_lock *open = &thread->open_lock;
    *open = (struct script_open_lock){.function = lock_function, .serial = serial};
    const struct script_lock_function *function = function_of(observation, open);
    enum script_lock_operation operation = function->operation;
    uint64_t lock = *registers_argument(observation->registers, operation == MUTEX_AWAIT_CONDITION);
    /* A program that passes a null pointer should crash in its own code. */
    if (lock < PAGE_BYTES)
        return;
    open->lock = lock;
    open->is_to_write = operation == RWLOCK_WRITE || operation == RWLOCK_TRY_WRITE ||
                        (operation == RWLOCK_UNLOCK && is_writer(function, lock, observation->tid));
    if (operation == RWLOCK_UNLOCK)
        fire(observation, open, LOCK_RELEASE, 0);
    else if (!is_rwlock(function))
        enter_mutex_function(observation, open);
}

static bool is_wait(uint64_t futex_operation)
{
    int command = (int)futex_operation & FUTEX_CMD_MASK;
    return command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_LOCK_PI ||
           command == FUTEX_LOCK_PI2;
}

void lock_events_futex(const struct observation *observation, const struct syscall *call)
{
    struct script_thread *thread = events_own_thread(observation);
    struct script_open_lock *open = thread && thread->lock_depth ? &thread->open_lock : NULL;
    if (!open || open->has_blocked || call->arguments[0] - open->lock >= FUTEX_BYTES ||
        !is_wait(call->arguments[1]))
        return;
    if (open->is_spinning)
        fire(observation, open, LOCK_SPUN, false);
    open->is_spinning = false;
    open->has_blocked = true;
    fire(observation, open, LOCK_BLOCK, 0);
}

static int error_of(const struct script_lock_function *function, const struct registers *registers)
{
    int result = registers ? (int)registers_result(registers, 0) : ECANCELED;
    if (!function->is_c11 || !registers || result == thrd_success)
        return result;
    return result == thrd_busy ? EBUSY : result == thrd_timedout ? ETIMEDOUT : EINVAL;
}

void lock_events_return(const struct observation *observation)
{
    struct script_thread *thread = events_own_thread(observation);
    if (!thread || !thread->lock_depth || --thread->lock_depth || !thread->open_lock.lock)
        return;
    const struct script_open_lock *open = &thread->open_lock;
    const struct script_lock_function *function = function_of(observation, open);
    int error = error_of(function, observation->registers);
    /* A wait for a condition ends with the mutex held, even if it times out or is cancelled. */
    bool is_held = function->operation == MUTEX_AWAIT_CONDITION
                       ? open->has_released && error != ENOTRECOVERABLE
                       : !error || error == EOWNERDEAD;

    if (open->is_spinning)
        fire(observation, open, LOCK_SPUN, is_held);
    if (open->has_blocked)
        fire(observation, open, LOCK_BLOCKED, is_held);
    if (is_held && function->sites[LOCK_ACQUIRE])
        fire(observation, open, LOCK_ACQUIRE,
             !is_rwlock(function) && observation->registers &&
                 read_mutex(function, open->lock).is_held_again);
    else if (!is_held && error != EBUSY)
        fire(observation, open, LOCK_ERROR, error);
}
