/*
 * A command is described once, as data: parsing, help, the manual page and shell completion all
 * read it. Each file in commands/ defines `const struct command command_NAME`, NAME being its own.
 *
 * Option values arrive as the bytes that were typed, whatever the locale. An option's
 * `arg_description` tells completion what to offer: FILE, DIR, PID, COLUMN, or choices as "a|b|c".
 */
#pragma once

#include <glib.h>

struct command {
    const char *name;
    int rank;                    /* its place in lists */
    const char *summary;         /* one line */
    const char *usage;           /* what follows the name */
    const char *description;     /* paragraphs, parted by empty lines; help wraps them */
    const char *const *examples; /* ends with NULL */
    /* Tables that each end with an empty entry; the list ends with NULL. */
    const GOptionEntry *const *options;
    /* It runs a program: options end at the first operand, and bad usage exits with 125. */
    gboolean runs_program;
    /* `run` gets its arguments unparsed, and `options` is only for help. */
    gboolean parses_itself;
    /* Gets the operands, without the command's name. Returns the exit status; an error that it sets
     * is printed as one line. */
    int (*run)(int argc, char **argv, GError **error);
};

enum {
    COMMAND_FAILED = 1,
    COMMAND_MISUSED = 2,
    COMMAND_RUNNER_MISUSED = 125
};

/* All of them, by rank. The list ends with NULL. */
const struct command *const *command_list(void);
/* NULL if there is none of that name. */
const struct command *command_find(const char *name);
/* The name of the command that `mistyped` most likely means, or NULL. */
const char *command_suggest(const char *mistyped);
/* The command's options (GOptionEntry) in one array, which the caller frees. */
GArray *command_options(const struct command *command);
/* A command that parses its own options may have some whose name is only their letter. */
gboolean command_option_has_long_name(const GOptionEntry *option);
gboolean command_option_takes_value(const GOptionEntry *option);
