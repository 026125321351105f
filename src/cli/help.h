/* What is written from the tables of commands and columns. */
#pragma once

#include "cli/command.h"

#include <stdio.h>

void help_print_overview(FILE *out);
void help_print_command(const struct command *command, FILE *out);
void help_print_manual(FILE *out);

/* "-o, --output FILE", to be freed. */
char *help_option_label(const GOptionEntry *option);
/* Whether one of the command's options takes a column's key. */
gboolean help_needs_columns(const struct command *command);

extern const char help_introduction[];
