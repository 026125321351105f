#include "cli/listing_command.h"

static int run(int argc, char **argv, GError **error)
{
    return listing_command_run(LISTING_DISASSEMBLY, argc, argv, error);
}

const struct command command_disasm = {
    .name = "disasm",
    .rank = 32,
    .summary = "Show machine code with its time and counts",
    .usage = "[FILE] [OPTIONS]",
    .description =
        "Disassembles the costliest functions, or those chosen, between their source lines, with "
        "each instruction's CPU time in the margin and hot ones marked ##. A recording made with "
        "--instructions adds how often each instruction ran and each branch was taken, and the "
        "instruction mix. Parts with no time and no counts are left out unless --full is given.",
    .examples = (const char *const[]){"calltime disasm", "calltime disasm --function memcpy --full",
                                      "calltime disasm --format csv", NULL},
    .options = listing_command_options,
    .run = run,
};
