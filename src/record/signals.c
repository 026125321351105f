/*
 * calltime stands where the program would, so a signal that is sent to calltime is meant for the
 * program, and is passed on. But the two share a process group, and a signal to the group has
 * reached the program already. A second one can do harm: many servers take a second SIGTERM as an
 * order to stop without cleaning up.
 *
 * Nothing in a signal says how it was addressed. So a third process in the group, the witness,
 * keeps all signals blocked: one that is pending there was sent to the group. A pending signal
 * cannot be cleared from outside, so a witness that has had one is replaced. The witness is `cat`,
 * reading a pipe from calltime, and so ends when calltime does. A fork of calltime would not serve,
 * because `pkill calltime` would signal it too, and pass for a signal to the group.
 */
#include "record/signals.h"

#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "process/procfs.h"

static const int endings[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};

/*
 * These keep their usual effect: job control, those that do nothing by default, and the two that
 * calltime's own writes raise, which the commands catch. A fault of calltime's own ends it although
 * its signal is blocked.
 */
static const int left_alone[] = {SIGTSTP, SIGTTIN, SIGTTOU, SIGCONT,
                                 SIGCHLD, SIGURG,  SIGPIPE, SIGXFSZ};

static bool is_ending(int number)
{
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (endings[i] == number)
            return true;
    return false;
}

int signals_pending_ending(void)
{
    sigset_t pending;
    sigpending(&pending);
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        if (sigismember(&pending, endings[i]))
            return endings[i];
    return 0;
}

void signals_take(struct signals *signals)
{
    sigset_t taken;
    sigfillset(&taken);
    for (size_t i = 0; i < G_N_ELEMENTS(left_alone); i++)
        sigdelset(&taken, left_alone[i]);
    *signals = (struct signals){.fd = signalfd(-1, &taken, SFD_CLOEXEC | SFD_NONBLOCK)};
    sigprocmask(SIG_BLOCK, &taken, &signals->mask_before);
}

/* Where there is no `cat` there is no witness, and a signal to the group is passed on too. */
static void start_witness(struct signals *signals)
{
    int input[2];
    signals->witness = 0;
    if (pipe2(input, O_CLOEXEC) < 0)
        return;
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, input[0], STDIN_FILENO);
    posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
    /* It inherits the signals that this thread blocks. */
    if (posix_spawnp(&signals->witness, "cat", &files, NULL, (char *[]){"cat", NULL},
                     (char *[]){NULL}) == 0)
        signals->witness_input = input[1];
    else
        close(input[1]);
    posix_spawn_file_actions_destroy(&files);
    close(input[0]);
}

static void end_witness(pid_t witness, int input)
{
    if (!witness)
        return;
    close(input);
    kill(witness, SIGKILL);
    waitpid(witness, NULL, 0);
}

static uint64_t pending_in(pid_t witness)
{
    return witness ? procfs_signals(witness, "ShdPnd") : 0;
}

/* Returns the signals that the witness has had. The next is there before this one is read. */
static uint64_t ask_witness(struct signals *signals)
{
    struct signals old = *signals;
    if (!pending_in(old.witness))
        return 0;
    start_witness(signals);
    uint64_t pending = pending_in(old.witness);
    end_witness(old.witness, old.witness_input);
    return pending;
}

void signals_pass_to(struct signals *signals, pid_t program)
{
    signals->program = program;
    start_witness(signals);
}

void signals_release(struct signals *signals)
{
    end_witness(signals->witness, signals->witness_input);
    close(signals->fd);
}

/* When a terminal hangs up, the kernel signals only the leader of its session. */
static bool is_hangup(const struct signalfd_siginfo *signal)
{
    return signal->ssi_signo == SIGHUP && signal->ssi_code == SI_KERNEL && getsid(0) == getpid();
}

static bool is_for_program(const struct signals *signals, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    /*
     * The terminal's keys reach the whole group, and a limit on CPU time is calltime's own. An
     * alarm was set before calltime was executed, for whatever would run in its place.
     */
    if (signal->ssi_code == SI_KERNEL)
        return is_hangup(signal) || number == SIGALRM;
    if (signals->sent_to_group >> (number - 1) & 1)
        return getpgid(signals->program) != getpgrp();
    /* Some servers tell their parent with a signal that they are ready. */
    return (pid_t)signal->ssi_pid != signals->program || is_ending(number);
}

static void pass_on(pid_t program, const struct signalfd_siginfo *signal)
{
    int number = (int)signal->ssi_signo;
    if (signal->ssi_code == SI_QUEUE)
        sigqueue(program, number, (union sigval){.sival_ptr = (void *)signal->ssi_ptr});
    else
        kill(program, number);
    /* The kernel follows a hangup with this, so that a stopped process gets it too. */
    if (is_hangup(signal))
        kill(program, SIGCONT);
}

/* A blocked signal is delivered even if it is ignored, as a hangup is under nohup. */
static bool asks_for_end(int number)
{
    struct sigaction hangup;
    sigaction(SIGHUP, NULL, &hangup);
    return is_ending(number) && (number != SIGHUP || hangup.sa_handler != SIG_IGN);
}

bool signals_handle(struct signals *signals, bool keep_endings)
{
    struct signalfd_siginfo batch[NSIG];
    ssize_t size = read(signals->fd, batch, sizeof batch);
    size_t count = size > 0 ? (size_t)size / sizeof *batch : 0;
    if (!count && !signals->sent_to_group)
        return false;

    /*
     * A signal to the group may reach the witness in this round and be read here in the next. So
     * what a witness had is remembered until a round in which its successor has had nothing.
     */
    uint64_t witnessed = ask_witness(signals);
    signals->sent_to_group |= witnessed;
    bool ending = false;
    for (size_t i = 0; i < count; i++) {
        bool asks = asks_for_end((int)batch[i].ssi_signo);
        ending |= asks;
        if (signals->program && !(asks && keep_endings) && is_for_program(signals, &batch[i]))
            pass_on(signals->program, &batch[i]);
    }
    if (!witnessed)
        signals->sent_to_group = 0;
    return ending;
}
