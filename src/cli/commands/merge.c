#include "profile/merge/merge.h"
#include "cli/command.h"
#include "cli/output_path.h"
#include "cli/profile_files.h"
#include "profile/merge/run_choice.h"
#include "views/terminal.h"
#include "views/units.h"

#include <unistd.h>

static char *output;

static const GOptionEntry entries[] = {
    {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
     "Where to save the sum; may be one of the inputs", "FILE"},
    {0},
};

/* The profiles are read once to choose among their runs and again to add them, one at a time. */
static bool choose_runs(struct run_choice *choice, int count, char **paths, GError **error)
{
    for (int i = 0; i < count; i++) {
        g_autoptr(profile_t) profile = profile_load(paths[i], PROFILE_TIMES, error);
        if (!profile)
            return false;
        run_choice_add(choice, profile);
    }
    return true;
}

static bool add_file(struct merge *merge, const struct run_choice *choice, guint number,
                     const char *path, GError **error)
{
    g_autoptr(profile_t) profile = profile_files_load(path, PROFILE_LISTINGS, error);
    if (profile && !run_choice_apply(choice, number, profile)) {
        g_set_error(error, PROFILE_ERROR, 0, "%s changed while it was being merged", path);
        return false;
    }
    return profile && merge_add(merge, profile, error);
}

static int run(int argc, char **argv, GError **error)
{
    if (!output || argc == 0) {
        g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_FAILED,
                    "merge needs %s: calltime merge -o OUT FILE...",
                    output ? "profiles" : "an output");
        return COMMAND_MISUSED;
    }
    g_autofree char *path = output_path_expand(output, getpid(), 1);
    if (!profile_check_writable(path, error))
        return COMMAND_FAILED;

    g_autoptr(run_choice_t) choice = run_choice_new();
    if (!choose_runs(choice, argc, argv, error))
        return COMMAND_FAILED;
    guint repeats = run_choice_decide(choice);
    g_autoptr(merge_t) merge = merge_new();
    for (int i = 0; i < argc; i++)
        if (run_choice_needs(choice, i) && !add_file(merge, choice, i, argv[i], error))
            return COMMAND_FAILED;
    const struct profile *sum = merge_finish(merge);
    if (!profile_save(sum, path, error))
        return COMMAND_FAILED;

    g_autofree char *shown = terminal_escape(path);
    fprintf(stderr, "Saved %s, with %u run%s.\n", shown, sum->runs->len,
            units_plural(sum->runs->len));
    if (repeats)
        fprintf(stderr, "Left out %u repeat%s or earlier snapshot%s: each run counts once.\n",
                repeats, units_plural(repeats), units_plural(repeats));
    return 0;
}

const struct command command_merge = {
    .name = "merge",
    .rank = 62,
    .summary = "Add up profiles from many runs or hosts",
    .usage = "-o OUT FILE...",
    .description =
        "Adds counts, times and histograms exactly. Each run keeps its host, processes and "
        "threads, which 'calltime report --by run' shows. A run that is in several of the files "
        "counts once, by its latest snapshot.",
    .examples = (const char *const[]){"mpirun calltime -o 'rank-%h-%p.db' -- ./solver",
                                      "calltime merge -o all.db rank-*.db", NULL},
    .options = (const GOptionEntry *const[]){entries, NULL},
    .run = run,
};
