#include "process/freeze.h"

#include <elfutils/libdwfl.h>
#include <elfutils/version.h>
#include <errno.h>
#include <string.h>

#include "process/procfs.h"

enum {
    MAX_FRAMES = 4096,
    DWARF_RSP = 7
};
enum {
    SETTLING_STEP_US = 10,
    SETTLING_US = 10000,
    MAX_TRIES = 30,
    SYSCALL_APPROACH_BYTES = 32
};

static bool has_exited(pid_t tid)
{
    return procfs_status(tid, "VmSize") < 0;
}

/* Returns how many were new, or -1. All are interrupted before any is waited for. */
static int hold_new_threads(pid_t pid, GArray *tracees, GHashTable *seen)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    guint first = tracees->len;
    int added = 0, failure = 0;
    for (guint i = 0; i < tids->len && !failure; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        struct tracee tracee;
        if (!g_hash_table_add(seen, GINT_TO_POINTER(tid)))
            continue;
        added++;
        if (tracee_seize(&tracee, tid) && tracee_interrupt(&tracee))
            g_array_append_val(tracees, tracee);
        else if ((failure = errno) && has_exited(tid))
            failure = 0;
    }
    for (guint i = tracees->len; i-- > first;)
        if (!tracee_await_stop(freeze_thread_at(tracees, i)))
            g_array_remove_index(tracees, i);
    errno = failure;
    return failure ? -1 : added;
}

static bool hold_all(pid_t pid, GArray *tracees)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    int added;
    for (guint i = 0; i < tracees->len; i++)
        g_hash_table_add(seen, GINT_TO_POINTER(freeze_thread_at(tracees, i)->remote.tid));
    while ((added = hold_new_threads(pid, tracees, seen)) > 0)
        ;
    errno = added < 0 ? errno : ESRCH;
    return added == 0 && tracees->len;
}

/* A thread that is let go may start others, so the list is made whole again each time. */
static bool settle(pid_t pid, GArray *tracees, bool (*safe)(struct tracee *tracee, void *self),
                   void *self, int64_t patience_us)
{
    int64_t deadline = g_get_monotonic_time() + patience_us;
    for (guint settled = 0, round = 1; g_get_monotonic_time() < deadline; round++) {
        guint held = tracees->len;
        for (guint i = tracees->len; i-- > settled;) {
            if (!safe(freeze_thread_at(tracees, i), self)) {
                tracee_release(freeze_thread_at(tracees, i));
                g_array_remove_index(tracees, i);
            }
        }
        settled = tracees->len;
        if (settled == held)
            return true;
        g_usleep(round * SETTLING_STEP_US);
        if (!hold_all(pid, tracees))
            return false;
    }
    errno = EBUSY;
    return false;
}

/* On a busy machine a thread may not get to run for a while. The others are not kept waiting for
 * it. */
GArray *freeze_process(pid_t pid, bool (*safe)(struct tracee *tracee, void *self), void *self,
                       struct freeze_pause *pause)
{
    int failure = EBUSY;
    for (int try = 1; try <= MAX_TRIES && failure == EBUSY; try++) {
        GArray *tracees = g_array_new(FALSE, FALSE, sizeof(struct tracee));
        pause->since_us = g_get_monotonic_time();
        if (hold_all(pid, tracees) && settle(pid, tracees, safe, self, try * SETTLING_US))
            return tracees;
        failure = errno;
        freeze_end(tracees, pause);
        g_usleep(SETTLING_US);
    }
    errno = failure;
    return NULL;
}

static const uint8_t syscall_instruction[] = {0x0f, 0x05};

bool freeze_nears_watched_syscall(const struct tracee *tracee, int memory)
{
    static const uint32_t watched[] = {WATCHED_SYSCALLS};
    uint8_t ahead[SYSCALL_APPROACH_BYTES];
    for (size_t i = 0; i < G_N_ELEMENTS(watched); i++)
        if ((uint32_t)tracee->registers.rax == watched[i])
            return procfs_peek(memory, tracee->registers.rip, ahead, sizeof ahead) &&
                   memmem(ahead, sizeof ahead, syscall_instruction, sizeof syscall_instruction);
    return false;
}

bool freeze_is_syscall(int memory, uint64_t address)
{
    uint8_t code[sizeof syscall_instruction];
    return procfs_peek(memory, address, code, sizeof code) &&
           !memcmp(code, syscall_instruction, sizeof code);
}

bool freeze_follows_syscall(const struct tracee *tracee, int memory)
{
    return freeze_is_syscall(memory, tracee->registers.rip - sizeof syscall_instruction);
}

void freeze_end(GArray *tracees, struct freeze_pause *pause)
{
    for (guint i = 0; i < tracees->len; i++)
        tracee_release(freeze_thread_at(tracees, i));
    g_array_unref(tracees);
    int64_t ns = (g_get_monotonic_time() - pause->since_us) * 1000;
    pause->longest_ns = MAX(pause->longest_ns, ns);
}

/* .eh_frame is enough, and looking for more would lengthen the pause. */
static int no_debug_file(G_GNUC_UNUSED Dwfl_Module *module, G_GNUC_UNUSED void **data,
                         G_GNUC_UNUSED const char *name, G_GNUC_UNUSED Dwarf_Addr base,
                         G_GNUC_UNUSED const char *file, G_GNUC_UNUSED const char *link,
                         G_GNUC_UNUSED GElf_Word checksum, G_GNUC_UNUSED char **found)
{
    return -1;
}

static int load_tables(Dwfl_Module *module, G_GNUC_UNUSED void **data, const char *name,
                       G_GNUC_UNUSED Dwarf_Addr start, G_GNUC_UNUSED void *argument)
{
    Dwarf_Addr bias;
    /* For a module that is no file, libdw would stop the process itself to read it. */
    if (name[0] == '/' && !strstr(name, "(deleted)"))
        dwfl_module_eh_cfi(module, &bias);
    return DWARF_CB_OK;
}

struct unwinder *freeze_new_unwinder(pid_t pid)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_linux_proc_find_elf,
                                             .find_debuginfo = no_debug_file};
    Dwfl *session = dwfl_begin(&callbacks);
    if (session && dwfl_linux_proc_report(session, pid) == 0 &&
        dwfl_report_end(session, NULL, NULL) == 0 &&
        dwfl_linux_proc_attach(session, pid, true) == 0)
        dwfl_getmodules(session, load_tables, NULL, 0);
    return (struct unwinder *)session;
}

static int add_frame(Dwfl_Frame *state, void *argument)
{
    GArray *frames = argument;
    struct freeze_frame frame = {0};
    if (!dwfl_frame_pc(state, &frame.pc, &frame.interrupted))
        return DWARF_CB_ABORT;
#if _ELFUTILS_PREREQ(0, 188)
    Dwarf_Word sp;
    if (frames->len && dwfl_frame_reg(state, DWARF_RSP, &sp) == 0)
        g_array_index(frames, struct freeze_frame, frames->len - 1).return_slot = sp - sizeof sp;
#endif
    g_array_append_val(frames, frame);
    return frames->len < MAX_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

GArray *freeze_stack(struct unwinder *unwinder, pid_t tid)
{
    GArray *frames = g_array_new(FALSE, FALSE, sizeof(struct freeze_frame));
    if (unwinder)
        dwfl_getthread_frames((Dwfl *)unwinder, tid, add_frame, frames);
    return frames;
}

void freeze_free_unwinder(struct unwinder *unwinder)
{
    dwfl_end((Dwfl *)unwinder);
}
