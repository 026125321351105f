/*
 * Signals are caught here and never ignored, because exec resets a handler, while a signal that is
 * ignored stays so. For the same reason, a signal that calltime finds ignored is left alone.
 */
#include "cli/process_setup.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "profile/output_file.h"

/* The next file to be opened would take a closed stream's number, and receive its messages. */
static void reserve_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_PATH | O_CLOEXEC);
}

/* The call that raised the signal then fails, with an error that can be reported. */
static void carry_on(G_GNUC_UNUSED int number)
{
}

static void end_cleanly(int number)
{
    output_file_remove_draft();
    signal(number, SIG_DFL);
    raise(number);
}

/* `calltime report | head` ends quietly, but a message that nobody reads changes nothing. */
static void end_if_output_is_closed(int number)
{
    int cause = errno;
    struct pollfd output = {.fd = STDOUT_FILENO};
    if (poll(&output, 1, 0) > 0 && output.revents & (POLLERR | POLLHUP))
        end_cleanly(number);
    errno = cause;
}

static void catch_signal(int number, void (*handler)(int))
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL)
        sigaction(number, &(struct sigaction){.sa_handler = handler, .sa_flags = SA_RESTART}, NULL);
}

void process_setup(bool runs_program)
{
    static const int ending[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
    reserve_standard_streams();
    catch_signal(SIGXFSZ, carry_on);
    catch_signal(SIGPIPE, runs_program ? carry_on : end_if_output_is_closed);
    for (size_t i = 0; !runs_program && i < G_N_ELEMENTS(ending); i++)
        catch_signal(ending[i], end_cleanly);
}
