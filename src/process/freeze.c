#include "process/freeze.h"

#include <errno.h>
#include <string.h>

#include "process/procfs.h"

enum {
    SETTLING_STEP_US = 10,
    SETTLING_US = 10000,
    MAX_TRIES = 30,
    SYSCALL_APPROACH_BYTES = 32
};

/* Returns how many were new, or -1. All are interrupted before any is waited for. */
static int hold_new_threads(const struct freeze *freeze, GArray *tracees, GHashTable *seen)
{
    g_autoptr(GArray) tids = procfs_threads(freeze->pid);
    guint first = tracees->len;
    int added = 0, failure = 0;
    for (guint i = 0; i < tids->len && !failure; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        struct tracee tracee;
        if (!g_hash_table_add(seen, GINT_TO_POINTER(tid)) || !procfs_runs_user_code(tid))
            continue;
        added++;
        if (tracee_seize(&tracee, tid) && tracee_interrupt(&tracee)) {
            tracee.remote.sandbox = freeze->sandbox;
            g_array_append_val(tracees, tracee);
        } else if ((failure = errno) && !procfs_is_alive(tid)) {
            failure = 0;
        }
    }
    for (guint i = tracees->len; i-- > first;)
        if (!tracee_await_stop(freeze_thread_at(tracees, i)))
            g_array_remove_index(tracees, i);
    errno = failure;
    return failure ? -1 : added;
}

static bool hold_all(const struct freeze *freeze, GArray *tracees)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    int added;
    for (guint i = 0; i < tracees->len; i++)
        g_hash_table_add(seen, GINT_TO_POINTER(freeze_thread_at(tracees, i)->remote.tid));
    while ((added = hold_new_threads(freeze, tracees, seen)) > 0)
        ;
    errno = added < 0 ? errno : ESRCH;
    return added == 0 && tracees->len;
}

/* Returns whether all are safe. Those that are not are let go, or moved on if they are suspended.
 */
static bool move_on_unsafe(const struct freeze *freeze, GArray *tracees, guint *settled,
                           guint round)
{
    bool all_safe = true;
    for (guint i = *settled; i < tracees->len;) {
        struct tracee tracee = *freeze_thread_at(tracees, i);
        if (freeze->is_safe(&tracee, freeze->self)) {
            *freeze_thread_at(tracees, i++) = *freeze_thread_at(tracees, *settled);
            *freeze_thread_at(tracees, (*settled)++) = tracee;
            continue;
        }
        all_safe = false;
        if (!tracee.is_suspended)
            tracee_release(&tracee);
        if (tracee.is_suspended && tracee_run_briefly(&tracee, round * SETTLING_STEP_US))
            *freeze_thread_at(tracees, i++) = tracee;
        else
            g_array_remove_index(tracees, i);
    }
    return all_safe;
}

/* A thread that is let go may start others, so the list is made whole again each time. */
static bool settle(const struct freeze *freeze, GArray *tracees, int64_t patience_us)
{
    int64_t deadline = g_get_monotonic_time() + patience_us;
    for (guint settled = 0, round = 1; g_get_monotonic_time() < deadline; round++) {
        if (move_on_unsafe(freeze, tracees, &settled, round))
            return true;
        g_usleep(round * SETTLING_STEP_US);
        if (!hold_all(freeze, tracees))
            return false;
    }
    errno = EBUSY;
    return false;
}

/* On a busy machine a thread may not get to run for a while. The others are not kept waiting for
 * it. */
GArray *freeze_begin(struct freeze *freeze)
{
    int failure = EBUSY;
    for (int try = 1; try <= MAX_TRIES && failure == EBUSY; try++) {
        GArray *tracees = g_array_new(FALSE, FALSE, sizeof(struct tracee));
        freeze->since_us = g_get_monotonic_time();
        if (hold_all(freeze, tracees) && settle(freeze, tracees, try * SETTLING_US))
            return tracees;
        failure = errno;
        freeze_end(freeze, tracees);
        g_usleep(SETTLING_US);
    }
    errno = failure;
    return NULL;
}

bool freeze_nears_watched_syscall(const struct tracee *tracee, int memory)
{
    static const uint32_t watched[] = {WATCHED_SYSCALLS};
    uint8_t ahead[SYSCALL_APPROACH_BYTES];
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        if ((uint32_t)cpu_syscall_number(&tracee->registers) == watched[i])
            return procfs_peek(memory, cpu_pc(&tracee->registers), ahead, sizeof ahead) &&
                   memmem(ahead, sizeof ahead, cpu_gadget, cpu_syscall_bytes);
    return false;
}

bool freeze_is_syscall(int memory, uint64_t address)
{
    uint8_t code[CPU_MAX_GADGET_BYTES];
    return procfs_peek(memory, address, code, cpu_syscall_bytes) &&
           !memcmp(code, cpu_gadget, cpu_syscall_bytes);
}

bool freeze_follows_syscall(const struct tracee *tracee, int memory)
{
    return freeze_is_syscall(memory, cpu_pc(&tracee->registers) - cpu_syscall_bytes);
}

void freeze_end(struct freeze *freeze, GArray *tracees)
{
    for (guint i = 0; i < tracees->len; i++)
        tracee_release(freeze_thread_at(tracees, i));
    g_array_unref(tracees);
    int64_t ns = (g_get_monotonic_time() - freeze->since_us) * 1000;
    freeze->longest_ns = MAX(freeze->longest_ns, ns);
}
