#include "record/inject/confinement.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "process/peek.h"
#include "process/procfs.h"
#include "process/remote_syscall.h"
#include "record/inject/agent_blob.h"
#include "segment/pages.h"

static uint64_t address_in_agent(const struct exec_state *exec)
{
    return exec->agent_address + agent_blob_header()->sandbox;
}

struct sandbox *confinement_from_agent(const struct exec_state *exec, pid_t tid)
{
    uint32_t count = 0;
    peek(tid, address_in_agent(exec) + offsetof(struct sandbox, filter_count), &count,
         sizeof count);
    if (!count)
        return NULL;
    struct sandbox *sandbox = g_new(struct sandbox, 1);
    if (!peek(tid, address_in_agent(exec), sandbox, sizeof *sandbox))
        sandbox->filter_count = UINT32_MAX;
    return sandbox;
}

void confinement_give(const struct exec_state *exec, pid_t tid, const struct sandbox *sandbox)
{
    if (sandbox)
        poke(tid, address_in_agent(exec), sandbox,
             offsetof(struct sandbox, instructions) +
                 MIN(sandbox->instruction_count, SANDBOX_INSTRUCTIONS) *
                     sizeof(struct sock_filter));
}

/* Kernels before 5.9 do not give the number. */
static int64_t count_filters(pid_t tid)
{
    int64_t count = procfs_status(tid, "Seccomp_filters");
    return count >= 0 ? count : procfs_status(tid, "Seccomp") == SECCOMP_MODE_FILTER;
}

static void add_once(struct sandbox *sandbox, const struct sock_filter *code, uint32_t length)
{
    for (uint32_t i = 0; i < MIN(sandbox->filter_count, SANDBOX_FILTERS); i++)
        if (sandbox->filters[i].length == length &&
            !memcmp(sandbox->instructions + sandbox->filters[i].start, code, length * sizeof *code))
            return;
    sandbox_add(sandbox, code, length);
}

static bool read_filters(pid_t tid, struct sandbox *sandbox)
{
    /* Filters that cannot be read may forbid anything, even the restart of an interrupted call. */
    static const struct sandbox unknown = {.filter_count = UINT32_MAX};
    g_autofree struct sock_filter *code = g_new(struct sock_filter, BPF_MAXINSNS);
    struct tracee tracee;
    if (!remote_syscall_stop(tid, NULL, &tracee))
        return !procfs_is_alive(tid);
    long index = 0;
    for (long length; (length = ptrace(PTRACE_SECCOMP_GET_FILTER, tid, index, code)) > 0; index++)
        add_once(sandbox, code, (uint32_t)length);
    tracee_confine(&tracee, index ? sandbox : &unknown);
    tracee_release(&tracee);
    return index;
}

/* In a container, calltime and the process are both under the container's filters. */
bool confinement_from_kernel(pid_t pid, struct sandbox **sandbox, GError **error)
{
    g_autoptr(GArray) tids = procfs_threads(pid);
    int64_t shared = count_filters(getpid());
    const char *why = NULL;
    for (guint i = 0; i < tids->len && !why; i++) {
        pid_t tid = g_array_index(tids, pid_t, i);
        int64_t mode = procfs_status(tid, "Seccomp");
        if (mode == SECCOMP_MODE_STRICT)
            why = "it is in seccomp's strict mode, where calltime's system calls would kill it";
        if (mode != SECCOMP_MODE_FILTER || count_filters(tid) <= shared ||
            !procfs_runs_user_code(tid))
            continue;
        *sandbox = *sandbox ?: g_new0(struct sandbox, 1);
        if (geteuid() != 0 || shared || !read_filters(tid, *sandbox))
            why = "it has a seccomp filter, which might kill it for a system call of calltime's, "
                  "and which only root outside a container can read; run calltime so, or start "
                  "the program with `calltime --`";
    }
    if (why)
        g_set_error_literal(error, RECORD_ERROR, RECORD_FAILED, why);
    return !why;
}

/* The arguments are typical ones. Each real call is checked again as it is made. */
char *confinement_obstacle(const struct sandbox *sandbox, bool to_detach)
{
    enum {
        ADDRESS = 1 << 30,
        DATA = PROT_READ | PROT_WRITE,
        CODE = PROT_READ | PROT_EXEC,
        ANONYMOUS = MAP_PRIVATE | MAP_ANONYMOUS
    };
    static const struct {
        const char *name;
        bool only_to_detach;
        uint64_t words[7];
    } needs[] = {
        {"mmap of code", false, {SYS_mmap, 0, PAGE_BYTES, CODE, ANONYMOUS, UINT64_MAX}},
        {"mmap of shared memory", false, {SYS_mmap, ADDRESS, PAGE_BYTES, DATA, MAP_SHARED, 3}},
        {"mprotect", false, {SYS_mprotect, ADDRESS, PAGE_BYTES, DATA}},
        {"memfd_create", false, {SYS_memfd_create, ADDRESS, MFD_CLOEXEC | MFD_ALLOW_SEALING}},
        {"close", false, {SYS_close, 3}},
        {"gettid", false, {SYS_gettid}},
        {"getpid", false, {SYS_getpid}},
        {"munmap", true, {SYS_munmap, ADDRESS, PAGE_BYTES}},
        {"restart_syscall", true, {SYS_restart_syscall}},
    };
    for (size_t i = 0; sandbox && i < G_N_ELEMENTS(needs); i++)
        if ((to_detach || !needs[i].only_to_detach) &&
            !sandbox_allows(sandbox, needs[i].words, ADDRESS))
            return g_strdup_printf("its seccomp filter forbids %s, which calltime needs",
                                   needs[i].name);
    return NULL;
}
