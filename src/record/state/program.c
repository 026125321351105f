#include "record/state/program.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "process/procfs.h"

static void subtract_usage(struct rusage *usage, const struct rusage *before)
{
    timersub(&usage->ru_utime, &before->ru_utime, &usage->ru_utime);
    timersub(&usage->ru_stime, &before->ru_stime, &usage->ru_stime);
    usage->ru_minflt -= before->ru_minflt;
    usage->ru_majflt -= before->ru_majflt;
    usage->ru_nvcsw -= before->ru_nvcsw;
    usage->ru_nivcsw -= before->ru_nivcsw;
}

void program_read_usage(struct program *program)
{
    struct rusage usage = {.ru_maxrss = -1};
    procfs_usage(program->pid, &usage);
    subtract_usage(&usage, &program->usage_before);
    if (usage.ru_maxrss >= 0)
        program->usage = usage;
}

bool program_has_ended(struct program *program)
{
    if (program->attached)
        return program->pidfd < 0 ? kill(program->pid, 0) < 0 && errno == ESRCH
                                  : poll(&(struct pollfd){program->pidfd, POLLIN, 0}, 1, 0) > 0;
    /* A plain wait would take the stops of an exec away from the thread that is tracing it. */
    int status;
    struct rusage usage;
    bool may_have_ended = program->pidfd < 0
                              ? !procfs_is_alive(program->pid)
                              : poll(&(struct pollfd){program->pidfd, POLLIN, 0}, 1, 0) > 0;
    if (!may_have_ended || wait4(program->pid, &status, WNOHANG, &usage) != program->pid)
        return false;
    subtract_usage(&usage, &program->usage_before);
    program->usage = usage;
    program->status = status;
    return true;
}

int program_exit_status(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

void program_reset_usage(struct program *program)
{
    procfs_usage(program->pid, &program->usage_before);
}
