/*
 * Little CPU time is not enough to call a thread idle: one that sleeps or reads from a socket in
 * the program's own code may be the very thing that the user is looking for. So a thread's time is
 * active if it is on a processor, or if it is blocked under a function of the program's own in any
 * way but waiting for work or for another thread. A thread idles if almost none of its time is
 * active. The lightly loaded workers of a server pass that test although they do all of its work,
 * so the threads that are set aside must also hold almost none of the whole profile's active time.
 */
#include "profile/idle.h"

#include "profile/metrics.h"
#include "profile/ownership.h"
#include "profile/scope.h"
#include "segment/filter.h"

#include <stdlib.h>

/* "Almost none", in both of the tests above. */
#define MAX_ACTIVE_SHARE 0.05

enum {
    MANY_CONTEXTS = 20000
};

/* The calls in which a thread waits for work, for another thread or for a child process. */
// clang-format off
static const char *const waits_for_work[] = {
    /* C, C++ and Rust */
    "*pthread_cond_*wait", "*pthread_*join*", "*pthread_barrier_wait", "*sem_*wait*",
    "*sigwait*", "*sigsuspend", "*sigtimedwait", "pause",
    "wait", "wait[34]", "waitpid", "waitid", "vfork", "posix_spawn*", "system",
    "epoll_*wait*", "poll", "ppoll", "select", "pselect", "accept", "accept4",
    "std::thread::join", "std::condition_variable::wait*",
    "std::thread::park*", "std::sys::*::futex_wait",
    /* Java */
    "java.lang.Object.wait*", "java.lang.Thread.join", "*.LockSupport.park*", "*.Unsafe.park",
    "sun.nio.ch.EPoll.wait", "java.net.ServerSocket.accept",
    /* Python */
    "Condition.wait", "Event.wait", "Thread.join", "Queue.get", "SimpleQueue.get",
    "*Selector.select", "select.select", "socket.accept", "posix.waitpid",
    /* Ruby */
    "Thread#join", "Thread#value", "*Queue#pop", "*ConditionVariable#wait", "IO.select",
    "*Server#accept", "Process.wait*", "Kernel#system",
};
// clang-format on

struct activity {
    uint32_t thread;
    int64_t wall_ns, active_ns;
};

static bool is_wait_for_work(const struct profile_function *function)
{
    for (size_t i = 0; i < G_N_ELEMENTS(waits_for_work); i++)
        if (filter_matches_name(waits_for_work[i], function->name))
            return true;
    return false;
}

/* Returns for each context whether any time was spent blocked in it or below it. */
static bool *find_blocking(const struct profile *profile)
{
    bool *blocks = g_new0(bool, profile->contexts->len + 1);
    for (guint i = profile->contexts->len; i-- > 0;) {
        const struct profile_context *context = profile_context_at(profile, i);
        blocks[i] |= context->wall_ns > metrics_time_of(context).cpu_ns;
        if (context->parent != PROFILE_NONE)
            blocks[context->parent] |= blocks[i];
    }
    return blocks;
}

static struct activity *measure_threads(const struct profile *profile)
{
    enum {
        NOT_ASKED,
        WAITS,
        DOES_NOT_WAIT
    };
    struct activity *threads = g_new0(struct activity, profile->threads->len + 1);
    g_autofree bool *own = ownership_of_functions(profile);
    g_autofree bool *blocks = find_blocking(profile);
    g_autofree char *answers = g_new0(char, profile->functions->len + 1);
    g_autofree bool *blocks_actively = g_new0(bool, profile->contexts->len + 1);
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        char *answer = &answers[context->function];
        if (own[context->function]) {
            blocks_actively[i] = true;
        } else if (blocks[i] && context->parent != PROFILE_NONE &&
                   blocks_actively[context->parent]) {
            if (*answer == NOT_ASKED)
                *answer = is_wait_for_work(profile_function_at(profile, context->function))
                              ? WAITS
                              : DOES_NOT_WAIT;
            blocks_actively[i] = *answer == DOES_NOT_WAIT;
        }
        threads[context->thread].wall_ns += context->wall_ns;
        threads[context->thread].active_ns +=
            blocks_actively[i] ? context->wall_ns : metrics_time_of(context).cpu_ns;
    }
    for (guint i = 0; i < profile->threads->len; i++)
        threads[i].thread = i;
    return threads;
}

static int least_active_first(const void *a, const void *b)
{
    const struct activity *first = a, *second = b;
    if (first->active_ns != second->active_ns)
        return first->active_ns < second->active_ns ? -1 : 1;
    return (first->wall_ns > second->wall_ns) - (first->wall_ns < second->wall_ns);
}

struct idle *idle_find(const struct profile *profile)
{
    guint count = profile->threads->len;
    g_autofree struct activity *threads = measure_threads(profile);
    qsort(threads, count, sizeof *threads, least_active_first);
    double allowance = 0;
    for (guint i = 0; i < count; i++)
        allowance += MAX_ACTIVE_SHARE * (double)threads[i].active_ns;

    g_autofree guint *most_active = g_new0(guint, profile->runs->len);
    for (guint i = 0; i < count; i++)
        most_active[profile_run_of_thread(profile, threads[i].thread)] = i;

    struct idle *idle = g_new0(struct idle, 1);
    idle->busy = g_new(bool, count + 1);
    for (guint i = 0; i < count; i++) {
        double active = (double)threads[i].active_ns;
        bool idles = i != most_active[profile_run_of_thread(profile, threads[i].thread)] &&
                     active <= allowance && active < MAX_ACTIVE_SHARE * (double)threads[i].wall_ns;
        idle->busy[threads[i].thread] = !idles;
        if (idles) {
            allowance -= active;
            idle->count += profile_thread_at(profile, threads[i].thread)->count;
            idle->wall_ns += threads[i].wall_ns;
        }
    }
    return idle;
}

static bool is_worth_condensing(const struct profile *profile)
{
    guint count = profile->contexts->len;
    if (count < MANY_CONTEXTS || profile->threads->len < 2 || profile->runs->len > 1)
        return false;
    for (guint i = 0; i < profile->waits->len; i++)
        if (profile_wait_at(profile, i)->deadlock_tid != PROFILE_UNKNOWN)
            return false;
    g_autofree guint *sizes = g_new0(guint, profile->threads->len);
    for (guint i = 0; i < count; i++)
        if (++sizes[profile_context_at(profile, i)->thread] > count / 2)
            return false;
    return true;
}

struct profile *idle_condense(const struct profile *profile)
{
    if (!is_worth_condensing(profile))
        return NULL;
    g_autoptr(idle_t) idle = idle_find(profile);
    g_autofree uint32_t *heads = g_new(uint32_t, profile->threads->len);
    uint32_t firsts[2] = {PROFILE_NONE, PROFILE_NONE};
    for (guint i = 0; i < profile->threads->len; i++)
        heads[i] = firsts[idle->busy[i]] = MIN(firsts[idle->busy[i]], i);
    return scope_join_threads(profile, heads);
}

void idle_free(struct idle *idle)
{
    g_free(idle->busy);
    g_free(idle);
}
