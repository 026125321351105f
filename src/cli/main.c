/*
 * Chooses the command and runs it. Nothing here changes the locale or the environment, or ignores a
 * signal: a recorded program inherits them all.
 */
#include "cli/arguments.h"
#include "cli/help.h"
#include "cli/process_setup.h"
#include "record/record.h"
#include "views/terminal.h"

#include <errno.h>
#include <string.h>

static void print_error(const char *message)
{
    g_autofree char *line = terminal_escape(message);
    fflush(stdout);
    fprintf(stderr, "calltime: %s\n", line);
}

/* A full disk shows only when the buffer is flushed. */
static int check_output(int status)
{
    if ((fflush(stdout) == 0 && !ferror(stdout)) || status != 0)
        return status;
    g_autofree char *message = g_strconcat("cannot write the output: ", g_strerror(errno), NULL);
    print_error(message);
    return COMMAND_FAILED;
}

static int run(const struct command *command, char **argv)
{
    g_autoptr(GError) error = NULL;
    struct arguments arguments;
    process_setup(command->runs_program);
    bool parsed = arguments_parse(command, argv, &arguments, &error);
    g_autoptr(GPtrArray) operands = arguments.operands;
    int status = 0;
    if (!parsed)
        status = command->runs_program ? COMMAND_RUNNER_MISUSED : COMMAND_MISUSED;
    else if (arguments.wants_help)
        help_print_command(command, stdout);
    else
        status = command->run((int)operands->len - 1, (char **)operands->pdata, &error);
    if (error)
        print_error(error->message);
    return command->runs_program ? status : check_output(status);
}

/* A first word that names no command begins the arguments of `record`, unless it is a slip. */
static int run_implied_record(char **argv)
{
    const char *word = argv[0];
    g_autofree char *program = g_find_program_in_path(word);
    const char *meant =
        program || word[0] == '-' || strchr(word, '/') ? NULL : command_suggest(word);
    if (!meant)
        return run(command_find("record"), argv);
    g_autofree char *message = g_strdup_printf(
        "'%s' is neither a command nor a program; did you mean 'calltime %s'?", word, meant);
    print_error(message);
    return RECORD_NOT_FOUND;
}

int main(int argc, char **argv)
{
    if (argc > 0 && g_str_equal(basename(argv[0]), "dtrace"))
        return run(command_find("dtrace"), argv + 1);
    if (argc < 2) {
        help_print_overview(stderr);
        return COMMAND_RUNNER_MISUSED;
    }
    if (g_str_equal(argv[1], "--help") || g_str_equal(argv[1], "-h"))
        return run(command_find("help"), argv + 2);
    if (g_str_equal(argv[1], "--version") || g_str_equal(argv[1], "-V")) {
        puts("calltime " CALLTIME_VERSION);
        return check_output(0);
    }
    const struct command *command = command_find(argv[1]);
    return command ? run(command, argv + 2) : run_implied_record(argv + 1);
}
