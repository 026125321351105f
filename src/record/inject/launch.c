#include "record/inject/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "process/procfs.h"
#include "record/server.h"
#include "sample/perf.h"
#include "sample/sampler.h"

enum {
    EXEC_POLL_US = 50
};

bool launch_gains_privileges(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    return (status.st_mode & S_ISUID && status.st_uid != geteuid()) ||
           (status.st_mode & S_ISGID && status.st_gid != getegid()) ||
           (geteuid() != 0 && getxattr(path, "security.capability", NULL, 0) > 0);
}

char *launch_ptrace_advice(pid_t pid, int code)
{
    g_autofree char *scope = NULL;
    int64_t tracer = procfs_status(pid, "TracerPid"), owner = procfs_status(pid, "Uid");
    g_file_get_contents("/proc/sys/kernel/yama/ptrace_scope", &scope, NULL, NULL);

    if (code == ESRCH || owner < 0)
        return g_strdup("there is no such process; `ps -e` lists those that run");
    if (code == EBUSY)
        return g_strdup(
            "one of its threads never came to a place where its code can be changed; try again");
    if (tracer > 0)
        return g_strdup_printf(
            "it is already traced by process %d; detach that debugger or tracer first",
            (int)tracer);
    if (owner != getuid() && geteuid() != 0)
        return g_strdup_printf("it belongs to user %d; run calltime as that user or as root",
                               (int)owner);
    if (scope && scope[0] == '3')
        return g_strdup("Yama's kernel.yama.ptrace_scope is 3, which forbids ptrace until the next "
                        "boot; set it lower in /etc/sysctl.d/ and reboot");
    if (scope && scope[0] != '0')
        return g_strdup_printf(
            "Yama's kernel.yama.ptrace_scope is %c; run calltime as root, %sor run "
            "`sudo sysctl kernel.yama.ptrace_scope=0`",
            scope[0], scope[0] == '1' ? "start the program with `calltime --`, " : "");
    return g_strdup_printf(
        "ptrace is refused (%s); run calltime as root, and in a container add the "
        "SYS_PTRACE capability",
        g_strerror(code));
}

static bool refuse(GError **error, int code, const char *program, const char *why)
{
    g_set_error(error, RECORD_ERROR, code, "%s: %s", program, why);
    return false;
}

static bool is_elf(const char *path)
{
    char magic[SELFMAG] = "";
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool elf =
        fd >= 0 && read(fd, magic, sizeof magic) == SELFMAG && !memcmp(magic, ELFMAG, SELFMAG);
    if (fd >= 0)
        close(fd);
    return elf;
}

static bool check_program(struct recording *recording, GError **error)
{
    const char *name = recording->options.command[0];
    g_autofree char *path = strchr(name, '/') ? g_strdup(name) : g_find_program_in_path(name);
    if (!path)
        return refuse(error, RECORD_NOT_FOUND, name, "command not found");
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return refuse(error, RECORD_CANNOT_EXECUTE, name, g_strerror(EISDIR));
    if (access(path, X_OK) < 0)
        return refuse(error, errno == ENOENT ? RECORD_NOT_FOUND : RECORD_CANNOT_EXECUTE, name,
                      g_strerror(errno));
    if (launch_gains_privileges(path))
        return refuse(error, RECORD_CANNOT_EXECUTE, name,
                      "it is setuid or setgid, or has file capabilities, and would lose them under "
                      "calltime; profile a copy, or run calltime as its owner");

    g_autoptr(GError) cause = NULL;
    g_autoptr(binary_t) binary = is_elf(path) ? binary_open(path, name, &cause) : NULL;
    recording->may_be_launcher =
        !binary && !recording->options.native && !recording->options.client;
    if (cause)
        g_set_error_literal(error, RECORD_ERROR, RECORD_CANNOT_EXECUTE, cause->message);
    return !cause;
}

/* It waits until it is held. If calltime dies meanwhile, it runs the program alone. */
static G_NORETURN void become_program(const struct recording *recording, int go, int failure)
{
    char byte;
    sigprocmask(SIG_SETMASK, &recording->signal_mask, NULL);
    while (read(go, &byte, 1) < 0 && errno == EINTR)
        ;
    execvp(recording->options.command[0], recording->options.command);
    int code = errno;
    _exit(write(failure, &code, sizeof code) < 0 ? RECORD_FAILED : RECORD_NOT_FOUND);
}

static bool report_failed_exec(const char *name, int failure, GError **error)
{
    int code = 0;
    if (read(failure, &code, sizeof code) != sizeof code)
        return refuse(error, RECORD_FAILED, name, "it was killed before it could start");
    /* The file itself was found before. */
    if (code == ENOENT)
        return refuse(
            error, RECORD_NOT_FOUND, name,
            "its interpreter was not found; check its #! line, which must not end in CRLF");
    return refuse(error, RECORD_CANNOT_EXECUTE, name, g_strerror(code));
}

static bool hold_and_inject(struct recording *recording, int *go, int failure, GError **error)
{
    const char *name = recording->options.command[0];
    struct tracee tracee;
    if (!tracee_seize(&tracee, recording->pid)) {
        g_autofree char *advice = launch_ptrace_advice(recording->pid, errno);
        g_set_error(error, RECORD_ERROR, RECORD_FAILED, "cannot trace %s: %s", name, advice);
        return false;
    }
    recording->perf = recording_client(recording)->observer ? NULL : perf_open(recording->pid);
    close(*go);
    *go = -1;

    enum tracee_exec outcome;
    while ((outcome = tracee_poll_exec(&tracee)) == TRACEE_NOT_YET)
        g_usleep(EXEC_POLL_US);
    if (outcome == TRACEE_GONE)
        return report_failed_exec(name, failure, error);
    struct image *image = server_adopt(recording, &tracee, error);
    if (!image) {
        kill(recording->pid, SIGKILL);
        g_prefix_error(error, "%s: ", name);
    }
    tracee_release(&tracee);
    g_mutex_lock(&recording->lock);
    if (image)
        server_spawn(recording, server_run, image);
    sampler_start(recording->sampler);
    g_mutex_unlock(&recording->lock);
    return image;
}

bool launch_program(struct recording *recording, GError **error)
{
    int go[2], failure[2];
    if (!check_program(recording, error))
        return false;
    if (pipe2(go, O_CLOEXEC) < 0 || pipe2(failure, O_CLOEXEC) < 0 || (recording->pid = fork()) < 0)
        return recording_fail(error, "cannot start a process");
    if (recording->pid == 0) {
        close(go[1]);
        become_program(recording, go[0], failure[1]);
    }
    close(go[0]);
    close(failure[1]);
    /* The program has inherited whatever was there. We need its status, and must outlast a full
     * disk. */
    signal(SIGCHLD, SIG_DFL);
    signal(SIGXFSZ, SIG_IGN);

    bool launched = hold_and_inject(recording, &go[1], failure[0], error);
    if (!launched) {
        kill(recording->pid, SIGKILL);
        waitpid(recording->pid, NULL, 0);
    }
    if (go[1] >= 0)
        close(go[1]);
    close(failure[0]);
    return launched;
}
