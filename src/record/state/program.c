#include "record/state/program.h"

#include <poll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/procfs.h"

struct member {
    pid_t pid;
    bool has_ended;
    struct rusage before, latest;
};

/* The first process's id is known only once it has been started. */
static struct member *member_at(const struct program *program, guint index)
{
    g_array_index(program->members, struct member, 0).pid = program->pid;
    return &g_array_index(program->members, struct member, index);
}

void program_init(struct program *program, pid_t pid, char *command)
{
    *program = (struct program){.pid = pid,
                                .attached = pid != 0,
                                .command = command,
                                .pidfd = -1,
                                .status = -1,
                                .members = g_array_new(FALSE, TRUE, sizeof(struct member))};
    g_array_set_size(program->members, 1);
}

void program_clear(struct program *program)
{
    if (program->pidfd >= 0)
        close(program->pidfd);
    g_free(program->command);
    g_array_unref(program->members);
}

void program_add(struct program *program, pid_t pid, bool from_now)
{
    guint index = 0;
    while (index < program->members->len && member_at(program, index)->pid != pid)
        index++;
    if (index == program->members->len)
        g_array_append_vals(program->members, &(struct member){.pid = pid}, 1);
    struct member *member = member_at(program, index);
    if (from_now) {
        procfs_usage(pid, &member->before);
        member->latest = member->before;
    }
}

static void sum_usage(struct program *program)
{
    struct rusage *sum = &program->usage;
    *sum = (struct rusage){0};
    for (guint i = 0; i < program->members->len; i++) {
        const struct rusage *latest = &member_at(program, i)->latest,
                            *before = &member_at(program, i)->before;
        timeradd(&sum->ru_utime, &latest->ru_utime, &sum->ru_utime);
        timersub(&sum->ru_utime, &before->ru_utime, &sum->ru_utime);
        timeradd(&sum->ru_stime, &latest->ru_stime, &sum->ru_stime);
        timersub(&sum->ru_stime, &before->ru_stime, &sum->ru_stime);
        sum->ru_maxrss = MAX(sum->ru_maxrss, latest->ru_maxrss);
        sum->ru_minflt += latest->ru_minflt - before->ru_minflt;
        sum->ru_majflt += latest->ru_majflt - before->ru_majflt;
        sum->ru_nvcsw += latest->ru_nvcsw - before->ru_nvcsw;
        sum->ru_nivcsw += latest->ru_nivcsw - before->ru_nivcsw;
    }
}

void program_read_usage(struct program *program)
{
    for (guint i = 0; i < program->members->len; i++) {
        struct member *member = member_at(program, i);
        if (!member->has_ended)
            procfs_usage(member->pid, &member->latest);
    }
    sum_usage(program);
}

void program_reset_usage(struct program *program)
{
    program_read_usage(program);
    for (guint i = 0; i < program->members->len; i++)
        member_at(program, i)->before = member_at(program, i)->latest;
    sum_usage(program);
}

static bool first_has_ended(struct program *program)
{
    bool ended = program->pidfd < 0 ? procfs_has_ended(program->pid)
                                    : poll(&(struct pollfd){program->pidfd, POLLIN, 0}, 1, 0) > 0;
    if (program->attached)
        return ended;
    /* A plain wait would take the stops of an exec away from the thread that is tracing it. */
    bool may_have_ended = ended || (program->pidfd < 0 && !procfs_is_alive(program->pid));
    if (!may_have_ended || wait4(program->pid, &program->status, WNOHANG,
                                 &member_at(program, 0)->latest) != program->pid)
        return false;
    sum_usage(program);
    return true;
}

bool program_has_ended(struct program *program)
{
    for (guint i = 0; i < program->members->len; i++) {
        struct member *member = member_at(program, i);
        if (!member->has_ended && !(i ? procfs_has_ended(member->pid) : first_has_ended(program)))
            return false;
        program->first_has_ended = member->has_ended = true;
    }
    return true;
}

int program_exit_status(int status)
{
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
