#include "record/inject/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/permissions.h"
#include "record/collect/samples.h"

enum {
    EXEC_POLL_US = 50
};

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

static bool check_program(struct server *server, GError **error)
{
    struct run *run = server->run;
    const char *name = run->options.command[0];
    g_autofree char *path = strchr(name, '/') ? g_strdup(name) : g_find_program_in_path(name);
    if (!path)
        return refuse(error, RECORD_NOT_FOUND, name, "command not found");
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        return refuse(error, RECORD_CANNOT_EXECUTE, name, g_strerror(EISDIR));
    if (access(path, X_OK) < 0)
        return refuse(error, errno == ENOENT ? RECORD_NOT_FOUND : RECORD_CANNOT_EXECUTE, name,
                      g_strerror(errno));
    if (permissions_exec_gains_privileges(path))
        return refuse(error, RECORD_CANNOT_EXECUTE, name,
                      "it is setuid or setgid, or has file capabilities, and would lose them under "
                      "calltime; profile a copy, or run calltime as its owner");

    g_autoptr(GError) cause = NULL;
    g_autoptr(binary_t) binary = is_elf(path) ? binary_open(path, name, &cause) : NULL;
    server->collection->may_be_launcher = !binary && !run->options.native && !run->options.client;
    if (cause)
        g_set_error_literal(error, RECORD_ERROR, RECORD_CANNOT_EXECUTE, cause->message);
    return !cause;
}

/* It waits until it is held. If calltime dies meanwhile, it runs the program alone. */
static G_NORETURN void become_program(char **command, const sigset_t *signal_mask, int go,
                                      int failure)
{
    char byte;
    sigprocmask(SIG_SETMASK, signal_mask, NULL);
    while (read(go, &byte, 1) < 0 && errno == EINTR)
        ;
    execvp(command[0], command);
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

static bool hold_and_inject(struct server *server, int *go, int failure, GError **error)
{
    struct run *run = server->run;
    const char *name = run->options.command[0];
    struct tracee tracee;
    if (!tracee_seize(&tracee, run->program.pid)) {
        g_autofree char *advice = permissions_ptrace_advice(run->program.pid, errno);
        g_set_error(error, RECORD_ERROR, RECORD_FAILED, "cannot trace %s: %s", name, advice);
        return false;
    }
    samples_open(server->collection, false);
    close(*go);
    *go = -1;

    enum tracee_exec outcome;
    while ((outcome = tracee_poll_exec(&tracee)) == TRACEE_NOT_YET)
        g_usleep(EXEC_POLL_US);
    if (outcome == TRACEE_GONE)
        return report_failed_exec(name, failure, error);
    struct exec_state *exec = server_adopt(server, &tracee, error);
    if (!exec) {
        kill(run->program.pid, SIGKILL);
        g_prefix_error(error, "%s: ", name);
    }
    tracee_release(&tracee);
    g_mutex_lock(&run->lock);
    if (exec)
        server_start(server, exec);
    sampler_start(server->tasks->sampler);
    g_mutex_unlock(&run->lock);
    return exec;
}

bool launch_program(struct server *server, const sigset_t *signal_mask, GError **error)
{
    struct run *run = server->run;
    int go[2], failure[2];
    if (!check_program(server, error))
        return false;
    if (pipe2(go, O_CLOEXEC) < 0 || pipe2(failure, O_CLOEXEC) < 0 ||
        (run->program.pid = fork()) < 0)
        return run_fail(error, "cannot start a process");
    if (run->program.pid == 0) {
        close(go[1]);
        become_program(run->options.command, signal_mask, go[0], failure[1]);
    }
    close(go[0]);
    close(failure[1]);
    /* The program has inherited our dispositions by now. We need its status. */
    signal(SIGCHLD, SIG_DFL);

    bool launched = hold_and_inject(server, &go[1], failure[0], error);
    if (!launched) {
        kill(run->program.pid, SIGKILL);
        waitpid(run->program.pid, NULL, 0);
    }
    if (go[1] >= 0)
        close(go[1]);
    close(failure[0]);
    return launched;
}
