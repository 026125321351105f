#include "cli/listing_command.h"

static int run(int argc, char **argv, GError **error)
{
    return listing_command_run(LISTING_SOURCE, argc, argv, error);
}

const struct command command_source = {
    .name = "source",
    .rank = 30,
    .summary = "Show source lines with their time and counts",
    .usage = "[FILE] [OPTIONS]",
    .description =
        "Lists the source of the costliest functions, or of those chosen, with each line's CPU "
        "time in the margin and hot lines marked ##. Inlined code counts at its call, and is then "
        "listed by its own lines. A recording made with --instructions adds counts, and a build "
        "with -fsave-optimization-record adds the compiler's remarks. Ruby, Python and Java also "
        "have the calls and time of each method.",
    .examples = (const char *const[]){"calltime source", "calltime source --function parse_line",
                                      "calltime source --source-map /build/app=$HOME/app", NULL},
    .options = listing_command_options,
    .run = run,
};
