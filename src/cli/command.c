#include "cli/command.h"

#include "views/suggest.h"

#include <stdlib.h>

#define COMMAND(name) extern const struct command command_##name;
#include "cli/command_list.inc"
#undef COMMAND

static const struct command *commands[] = {
#define COMMAND(name) &command_##name,
#include "cli/command_list.inc" // NOLINT(readability-duplicate-include)
    NULL,
};

enum {
    COMMAND_COUNT = G_N_ELEMENTS(commands) - 1
};

static int compare_ranks(const void *a, const void *b)
{
    const struct command *const *first = a, *const *second = b;
    int order = (*first)->rank - (*second)->rank;
    return order ? order : g_strcmp0((*first)->name, (*second)->name);
}

const struct command *const *command_list(void)
{
    qsort(commands, COMMAND_COUNT, sizeof *commands, compare_ranks);
    return commands;
}

const struct command *command_find(const char *name)
{
    for (int i = 0; i < COMMAND_COUNT; i++)
        if (g_str_equal(commands[i]->name, name))
            return commands[i];
    return NULL;
}

const char *command_suggest(const char *mistyped)
{
    const char *names[COMMAND_COUNT + 1] = {NULL};
    const struct command *const *ranked = command_list();
    for (int i = 0; i < COMMAND_COUNT; i++)
        names[i] = ranked[i]->name;
    return suggest_nearest(mistyped, names);
}

GArray *command_options(const struct command *command)
{
    GArray *options = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (const GOptionEntry *const *table = command->options; table && *table; table++)
        for (const GOptionEntry *option = *table; option->long_name; option++)
            g_array_append_vals(options, option, 1);
    return options;
}

gboolean command_option_has_long_name(const GOptionEntry *option)
{
    return option->long_name[0] && option->long_name[1];
}

gboolean command_option_takes_value(const GOptionEntry *option)
{
    return option->arg != G_OPTION_ARG_NONE &&
           !(option->flags & (G_OPTION_FLAG_NO_ARG | G_OPTION_FLAG_OPTIONAL_ARG));
}
