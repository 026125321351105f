#include "cli/doctor.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/procfs.h"
#include "symbols/binary.h"

#define YAMA_SCOPE    "/proc/sys/kernel/yama/ptrace_scope"
#define PERF_PARANOIA "/proc/sys/kernel/perf_event_paranoid"
#define CLOCK_SOURCE  "/sys/devices/system/clocksource/clocksource0/current_clocksource"

enum yama_scope {
    YAMA_ANY,
    YAMA_DESCENDANTS,
    YAMA_ADMIN,
    YAMA_NONE
};

G_GNUC_PRINTF(5, 6)
static void add(GArray *findings, const char *check, enum doctor_verdict verdict,
                const char *advice, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct doctor_finding finding = {check, verdict, g_strdup_vprintf(format, arguments),
                                     g_strdup(advice)};
    va_end(arguments);
    g_array_append_val(findings, finding);
}

/* The value of a kernel setting, or "". To be freed. */
static char *read_setting(const char *path)
{
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? g_strstrip(text) : g_strdup("");
}

/* Writes a byte of code over itself. A forked child has it at the same address. */
static bool may_write_code(pid_t pid)
{
    uint8_t byte;
    int memory = procfs_open_memory(pid);
    bool written = procfs_peek(memory, (uint64_t)read_setting, &byte, sizeof byte) &&
                   procfs_poke(memory, (uint64_t)read_setting, &byte, sizeof byte);
    if (memory >= 0)
        close(memory);
    return written;
}

/* Whether a child's code could be written before it was traced, and after. */
struct code_access {
    bool untraced, traced;
};

/* Returns 0 or an errno. */
static int try_tracing_a_child(struct code_access *access)
{
    int gate[2];
    if (pipe(gate) != 0)
        return errno;
    pid_t child = fork();
    if (child == 0) {
        char nothing;
        close(gate[1]);
        _exit((int)read(gate[0], &nothing, 1));
    }
    access->untraced = child > 0 && may_write_code(child);
    int failure = child < 0 || ptrace(PTRACE_SEIZE, child, NULL, NULL) != 0 ? errno : 0;
    access->traced = !failure && may_write_code(child);
    if (child > 0) {
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
    }
    close(gate[0]);
    close(gate[1]);
    return failure;
}

static bool may_trace_anything(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};
    return syscall(SYS_capget, &header, sets) == 0 &&
           sets[0].effective & CAP_TO_MASK(CAP_SYS_PTRACE);
}

static const char *advise_on_ptrace(enum yama_scope scope)
{
    if (scope >= YAMA_NONE)
        return "kernel.yama.ptrace_scope is 3, which lasts until the next boot. Set it lower in "
               "/etc/sysctl.d/ and reboot.";
    if (scope == YAMA_ADMIN)
        return "Run calltime as root, or: sudo sysctl kernel.yama.ptrace_scope=1";
    return "A seccomp filter or a security module forbids ptrace, or a debugger is following "
           "calltime. Start a container with --cap-add SYS_PTRACE.";
}

static void check_ptrace(GArray *findings)
{
    g_autofree char *setting = read_setting(YAMA_SCOPE);
    enum yama_scope scope = g_ascii_strtoull(setting, NULL, 10);
    struct code_access access = {0};
    int failure = try_tracing_a_child(&access);
    if (failure) {
        add(findings, "launch", DOCTOR_BLOCKED, advise_on_ptrace(scope), "ptrace is refused: %s",
            g_strerror(failure));
        add(findings, "attach", DOCTOR_BLOCKED, NULL, "It needs ptrace too");
        return;
    }
    if (!access.traced) {
        add(findings, "launch", DOCTOR_BLOCKED, "Boot with proc_mem.force_override=ptrace.",
            "The kernel lets nobody write to a program's code through /proc");
        add(findings, "attach", DOCTOR_BLOCKED, NULL, "It needs that too");
        return;
    }
    add(findings, "launch", DOCTOR_OK, NULL, "calltime may trace the programs that it starts%s",
        access.untraced ? ""
                        : ". With this kernel's proc_mem.force_override=ptrace, attaching pauses "
                          "a program for longer");
    if (may_trace_anything())
        add(findings, "attach", DOCTOR_OK, NULL, "-p works on any process");
    else if (scope == YAMA_ANY)
        add(findings, "attach", DOCTOR_OK, NULL, "-p works on your own processes");
    else
        add(findings, "attach", DOCTOR_LIMITED,
            "Run calltime as root, or: sudo sysctl kernel.yama.ptrace_scope=0",
            "-p is refused, since kernel.yama.ptrace_scope is %d", scope);
}

static void check_perf(GArray *findings)
{
    struct perf_event_attr event = {.size = sizeof event,
                                    .type = PERF_TYPE_SOFTWARE,
                                    .config = PERF_COUNT_SW_CPU_CLOCK,
                                    .disabled = 1,
                                    .exclude_kernel = 1,
                                    .exclude_hv = 1};
    long fd = syscall(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (fd >= 0) {
        close((int)fd);
        add(findings, "line samples", DOCTOR_OK, NULL, "perf_event_open gives fine samples");
        return;
    }
    const char *reason = g_strerror(errno);
    g_autofree char *paranoia = read_setting(PERF_PARANOIA);
    add(findings, "line samples", DOCTOR_LIMITED,
        g_ascii_strtoll(paranoia, NULL, 10) > 2 ? "sudo sysctl kernel.perf_event_paranoid=2"
                                                : "Start a container with --cap-add PERFMON.",
        "perf_event_open is refused (%s), so samples come from brief stops, and estimated times "
        "are coarser. Counts and measured times do not need it",
        reason);
}

static void check_clock(GArray *findings)
{
    g_autofree char *source = read_setting(CLOCK_SOURCE);
    if (g_str_equal(source, "tsc"))
        add(findings, "clock", DOCTOR_OK, NULL, "The kernel's clock source is the TSC");
    else
        add(findings, "clock", DOCTOR_LIMITED,
            "If available_clocksource lists tsc: echo tsc | sudo tee " CLOCK_SOURCE,
            "The kernel's clock source is %s, and not the TSC, so timing a call costs more",
            *source ? source : "unknown");
}

static void check_cache(GArray *findings)
{
    g_autofree char *folder = g_build_filename(g_get_user_cache_dir(), "calltime", NULL);
    struct stat status;
    const char *problem = NULL;
    if (g_mkdir_with_parents(folder, S_IRWXU) != 0 || stat(folder, &status) != 0 ||
        access(folder, W_OK) != 0)
        problem = g_strerror(errno);
    else if (status.st_uid != geteuid() || status.st_mode & (S_IWGRP | S_IWOTH))
        problem = "others can write to it";
    if (problem)
        add(findings, "cache", DOCTOR_LIMITED,
            "Set XDG_CACHE_HOME to a folder that only you can write to.",
            "%s cannot be used (%s), so every run starts as slowly as the first", folder, problem);
    else
        add(findings, "cache", DOCTOR_OK, NULL, "Patch plans are kept in %s", folder);
}

static void check_libc_symbols(GArray *findings)
{
    Dl_info libc = {.dli_fname = ""};
    dladdr(gnu_get_libc_version(), &libc);
    g_autoptr(binary_t) binary = binary_open(libc.dli_fname, libc.dli_fname, NULL);
    if (binary && (binary_section(binary, ".symtab") || binary_debug_path(binary)))
        add(findings, "libc symbols", DOCTOR_OK, NULL,
            "The C library's internal functions have names");
    else
        add(findings, "libc symbols", DOCTOR_LIMITED, "sudo apt install libc6-dbg",
            "The C library's internal functions will have names like libc.so.6+0x9a1c0");
}

static void check_adapter(GArray *findings, const char *runtime, const char *advice)
{
    g_autofree char *self = g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *relative =
        g_strdup_printf("%s/../../" CALLTIME_ADAPTER_DIR "/%s.so", self ?: "", runtime);
    g_autofree char *path = g_canonicalize_filename(relative, "/");
    if (access(path, R_OK) == 0)
        add(findings, runtime, DOCTOR_OK, NULL, "The adapter is %s", path);
    else
        add(findings, runtime, DOCTOR_LIMITED, advice,
            "%s is missing, so methods cannot be measured", path);
}

static void clear_finding(void *item)
{
    struct doctor_finding *finding = item;
    g_free(finding->detail);
    g_free(finding->advice);
}

GArray *doctor_examine(void)
{
    static const char reinstall[] = "Install calltime again, and keep its bin/ and lib/ together.";
    GArray *findings = g_array_new(FALSE, FALSE, sizeof(struct doctor_finding));
    g_array_set_clear_func(findings, clear_finding);
    check_ptrace(findings);
    check_perf(findings);
    check_clock(findings);
    check_cache(findings);
    check_libc_symbols(findings);
    check_adapter(findings, "ruby", reinstall);
    check_adapter(findings, "python", reinstall);
    check_adapter(findings, "java",
                  "Install a JDK, 17 or later, then build and install calltime again.");
    return findings;
}
