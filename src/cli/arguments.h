/* Parses a command's arguments. */
#pragma once

#include "cli/command.h"

#include <stdbool.h>

struct arguments {
    GPtrArray *operands; /* borrowed from argv, then NULL */
    bool wants_help;     /* if so, nothing else was parsed */
};

/* Sets the variables of the command's options. `argv` ends with NULL. The caller frees `operands`.
 */
bool arguments_parse(const struct command *command, char **argv, struct arguments *arguments,
                     GError **error);
/* The words that came before the program, for a command that runs one. The caller frees the list.
 */
char **arguments_typed_options(void);

/* For G_OPTION_ARG_CALLBACK: a number from 1 to `most`, or else 0. `what` is for the error. */
guint64 arguments_parse_number(const char *option, const char *text, guint64 most, const char *what,
                               GError **error);
