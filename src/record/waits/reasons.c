/*
 * A system call alone seldom tells. A futex serves for a mutex, for a pool's empty queue, for a
 * join and in Java for a sleep, and Ruby sleeps in ppoll. The functions above it do tell, and the
 * outermost knows best: Python's Thread.join is made of a lock, and Java's Lock.lock of a park.
 */
#include "record/waits/reasons.h"

#include <string.h>

#include "segment/filter.h"

#define LIST(...) ((const char *const[]){__VA_ARGS__, NULL})
#define JUC(name) ("java.util.concurrent." name)

// clang-format off
static const struct rule {
    struct reason reason;
    const char *const *patterns;
} rules[] = {
    {{REASON_CHILD, "thread"}, LIST(
        "*pthread_*join*", "thrd_join", "std::thread::join", "std::thread::*::join*",
        "std::thread::scope*", "java.lang.Thread.join", "Thread.join", "Thread#join",
        "Thread#value", "_thread._shutdown", "_shutdown")},
    {{REASON_CHILD, "future"}, LIST(
        "std::__atomic_futex_unsigned_base::_M_futex_wait*", "Future.result", JUC("*Future*.get"),
        JUC("CompletableFuture.join"), JUC("ForkJoinTask.join"), JUC("CountDownLatch.await"),
        JUC("*.awaitTermination"), JUC("*.invokeAll"))},
    {{REASON_CHILD, NULL}, LIST(
        "vfork", "posix_spawn*", "java.lang.Process*.waitFor", "Process.wait*", "Kernel#system")},
    {{REASON_SLEEP, NULL}, LIST(
        "*nanosleep", "sleep", "usleep", "java.lang.Thread.sleep*", "Kernel#sleep", "Kernel.sleep")},
    {{REASON_LOCK, "mutex"}, LIST(
        "*pthread_mutex_*lock", "mtx_*lock", "*::Mutex*::lock*")},
    {{REASON_LOCK, "rwlock"}, LIST(
        "*pthread_rwlock_*lock", "*::RwLock*::read*", "*::RwLock*::write*")},
    {{REASON_LOCK, "semaphore"}, LIST("sem_*wait", "*_sem_wait*", "Semaphore.acquire")},
    {{REASON_LOCK, "barrier"}, LIST("*pthread_barrier_wait", "GOMP_barrier", "Barrier.wait",
        "std::sync::barrier::Barrier::wait", JUC("CyclicBarrier.await"))},
    {{REASON_LOCK, "Mutex"}, LIST("*Mutex#lock", "*Mutex#synchronize")},
    {{REASON_LOCK, "Monitor"}, LIST("Monitor#*enter", "Monitor#*synchronize")},
    {{REASON_LOCK, "Lock"}, LIST("*lock.acquire", "*lock.__enter__")},
    {{REASON_LOCK, "RLock"}, LIST("*RLock.acquire", "*RLock.__enter__")},
    {{REASON_LOCK, JUC("locks.ReentrantLock")}, LIST(JUC("locks.ReentrantLock.*ock*"))},
    {{REASON_LOCK, JUC("locks.ReentrantReadWriteLock")}, LIST(
        JUC("locks.ReentrantReadWriteLock$*Lock.*ock*"))},
    {{REASON_LOCK, JUC("locks.StampedLock")}, LIST(JUC("locks.StampedLock.*Lock*"))},
    {{REASON_LOCK, JUC("Semaphore")}, LIST(JUC("Semaphore.*cquire*"))},
    {{REASON_IDLE, "condition variable"}, LIST(
        "*pthread_cond_*wait", "cnd_*wait", "*::Condvar::wait*", "Condition.wait", "Event.wait",
        "*ConditionVariable#wait", "*ConditionVariable#wait_*", "java.lang.Object.wait*",
        JUC("*$ConditionObject.await*"))},
    {{REASON_IDLE, "queue"}, LIST(
        "std::sync::mp?c::*", "*Queue.get", "*Queue#pop", "*Queue#shift", "*Queue#deq",
        "Ractor*receive", JUC("*Queue.take"), JUC("*Queue.poll"), JUC("ForkJoinPool.awaitWork"))},
    {{REASON_IDLE, NULL}, LIST(
        "std::thread::park*", JUC("locks.LockSupport.park*"), "*.Unsafe.park", "*Selector.select",
        "java.lang.ref.Reference.waitFor*", "*Server#accept")},
};
// clang-format on

bool reasons_of_function(const char *name, struct reason *reason)
{
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++) {
        for (const char *const *pattern = rules[i].patterns; *pattern; pattern++) {
            if (filter_matches_name(*pattern, name)) {
                *reason = rules[i].reason;
                return true;
            }
        }
    }
    return false;
}

/* A word may also begin and end with a capital. Only the last part of a qualified name counts. */
static bool has_word(const char *name, const char *word)
{
    const char *end = name + strcspn(name, "(<"), *start = end;
    while (start > name && (g_ascii_isalnum(start[-1]) || start[-1] == '_'))
        start--;
    for (const char *at = start; at + strlen(word) <= end; at++)
        if ((at == start || at[-1] == '_' || (g_ascii_isupper(*at) && g_ascii_islower(at[1]))) &&
            g_ascii_strncasecmp(at, word, strlen(word)) == 0 && !g_ascii_islower(at[strlen(word)]))
            return true;
    return false;
}

bool reasons_names_own_lock(const char *name)
{
    return has_word(name, "lock") && (has_word(name, "wait") || has_word(name, "acquire"));
}

bool reasons_has_owner(struct reason reason)
{
    return reason.reason == REASON_LOCK && reason.noun &&
           g_strv_contains(LIST("mutex", "rwlock", "Lock", "RLock"), reason.noun);
}

static struct reason of_futex(const struct found_cause *cause, const struct reason *of_stack,
                              const char *runtime, const char *symbol)
{
    if (cause->text && cause->label_type == LABEL_LOCK)
        return (struct reason){.reason = REASON_LOCK};
    /* CPython keeps its lock in this variable, and takes it again at the end of any other wait. */
    if (g_strcmp0(symbol, "_PyRuntime") == 0)
        return (struct reason){REASON_LOCK, "GIL"};
    if (of_stack)
        return *of_stack;
    if (cause->detail == FUTEX_USE_JOIN)
        return (struct reason){REASON_CHILD, "thread"};
    if (g_str_equal(runtime, "ruby"))
        return (struct reason){REASON_LOCK, "GVL"};
    if (g_str_equal(runtime, "java"))
        return (struct reason){REASON_OTHER, "JVM"};
    return (struct reason){REASON_LOCK, g_str_equal(runtime, "python") ? "Lock" : "lock"};
}

/* Nothing is stored or sent through these: they only bring news. */
static bool is_for_events(const struct found_cause *cause)
{
    return cause->text && g_str_has_prefix(cause->text, "anon_inode:");
}

/* A program that polls one connection, pipe or terminal is waiting to read or to write it. */
static struct reason of_poll(const struct found_cause *cause, const struct reason *of_stack)
{
    bool listens = cause->label_type == LABEL_LOCAL && g_strcmp0(cause->text, "socket pair") != 0;
    if (cause->text && !is_for_events(cause) && !listens)
        return (struct reason){.reason = REASON_IO};
    return of_stack ? *of_stack : (struct reason){.reason = REASON_IDLE};
}

struct reason reasons_decide(const struct found_cause *cause, const struct reason *of_stack,
                             const char *runtime, const char *symbol)
{
    switch (cause->kind) {
    case WAIT_FUTEX:
        return of_futex(cause, of_stack, runtime, symbol);
    case WAIT_POLL:
    case WAIT_SELECT:
        return of_poll(cause, of_stack);
    case WAIT_ACCEPT:
    case WAIT_EVENTS:
        return (struct reason){.reason = REASON_IDLE};
    case WAIT_FILE_LOCK:
        return (struct reason){REASON_LOCK, "file lock"};
    case WAIT_SEMAPHORE:
        return (struct reason){REASON_LOCK, "semaphore"};
    case WAIT_SLEEP:
        return of_stack ? *of_stack : (struct reason){.reason = REASON_SLEEP};
    case WAIT_CHILD:
        return (struct reason){REASON_CHILD, "process"};
    case WAIT_PREEMPTED:
        return (struct reason){.reason = REASON_CPU};
    case WAIT_FAULT:
        return (struct reason){.reason = REASON_FAULT};
    case WAIT_UNKNOWN:
        return of_stack ? *of_stack : (struct reason){.reason = REASON_OTHER};
    default:
        return (struct reason){.reason = !is_for_events(cause)              ? REASON_IO
                                         : strstr(cause->text, "[timerfd]") ? REASON_SLEEP
                                                                            : REASON_IDLE};
    }
}
