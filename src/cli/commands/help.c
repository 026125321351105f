#include "cli/help.h"

static gboolean manual;

static const GOptionEntry entries[] = {
    {"man", 0, 0, G_OPTION_ARG_NONE, &manual, "Write the source of the manual page", NULL},
    {0},
};

static int run(int argc, char **argv, GError **error)
{
    if (manual || argc == 0) {
        (manual ? help_print_manual : help_print_overview)(stdout);
        return 0;
    }
    const struct command *command = command_find(argv[0]);
    if (command) {
        help_print_command(command, stdout);
        return 0;
    }
    const char *meant = command_suggest(argv[0]);
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                "unknown command '%s'; did you mean 'calltime help%s%s'?", argv[0],
                meant ? " " : "", meant ? meant : "");
    return COMMAND_MISUSED;
}

const struct command command_help = {
    .name = "help",
    .rank = 990,
    .summary = "Describe calltime or one of its commands",
    .usage = "[COMMAND]",
    .description = "Lists the commands, or describes one, as COMMAND --help does.",
    .examples =
        (const char *const[]){"calltime help report", "calltime help --man | man -l -", NULL},
    .options = (const GOptionEntry *const[]){entries, NULL},
    .run = run,
};
