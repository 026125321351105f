#include "record/sampling/spawn.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* If calltime dies meanwhile, the program runs alone. */
static G_NORETURN void become_program(char **command, const sigset_t *signal_mask, int channel)
{
    int code;
    sigprocmask(SIG_SETMASK, signal_mask, NULL);
    while (read(channel, &code, 1) < 0 && errno == EINTR)
        ;
    execvp(command[0], command);
    code = errno;
    send(channel, &code, sizeof code, MSG_NOSIGNAL);
    _exit(RECORD_NOT_FOUND);
}

static bool report_failure(const char *name, int code, GError **error)
{
    g_autofree char *path = g_find_program_in_path(name);
    const char *why = code != ENOENT ? g_strerror(code)
                      : path ? "its interpreter was not found; check its #! line, which must not "
                               "end in CRLF"
                             : "command not found";
    g_set_error(error, RECORD_ERROR, code == ENOENT ? RECORD_NOT_FOUND : RECORD_CANNOT_EXECUTE,
                "%s: %s", name, why);
    return false;
}

bool spawn_program(struct run *run, const sigset_t *signal_mask, void (*prepare)(void *self),
                   void *self, GError **error)
{
    int ends[2], code;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ||
        (run->program.pid = fork()) < 0)
        return run_fail(error, "cannot start a process");
    if (!run->program.pid) {
        close(ends[0]);
        become_program(run->options.command, signal_mask, ends[1]);
    }
    close(ends[1]);
    /* The program has inherited our dispositions by now. We need its status. */
    signal(SIGCHLD, SIG_DFL);
    prepare(self);
    shutdown(ends[0], SHUT_WR);
    bool failed = read(ends[0], &code, sizeof code) == sizeof code;
    close(ends[0]);
    if (failed)
        waitpid(run->program.pid, NULL, 0);
    return !failed || report_failure(run->options.command[0], code, error);
}
