/* What the commands `source` and `disasm` share. */
#pragma once

#include "cli/command.h"
#include "views/listing/print.h"

extern const GOptionEntry *const listing_command_options[];

int listing_command_run(enum listing_form form, int argc, char **argv, GError **error);
