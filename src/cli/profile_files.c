#include "cli/profile_files.h"

#include <sys/stat.h>

#include "views/terminal.h"
#include "views/text/summary.h"

#define MAX_WARNINGS 5

void profile_files_warn(const struct profile *profile, const char *path, enum shortfall kinds)
{
    /* The graver kinds come first, so that the limit cannot hide them. */
    g_autoptr(GPtrArray) sentences = shortfalls_of(profile, kinds & ~SHORTFALL_UNMEASURED);
    g_ptr_array_extend_and_steal(sentences, shortfalls_of(profile, kinds & SHORTFALL_UNMEASURED));
    for (guint i = 0; i < MIN(sentences->len, MAX_WARNINGS); i++) {
        g_autofree char *text =
            g_strconcat(path ?: "", path ? ": " : "", sentences->pdata[i], NULL);
        g_autofree char *shown = terminal_escape(text);
        fprintf(stderr, "calltime: warning: %s\n", shown);
    }
    if (sentences->len > MAX_WARNINGS)
        fprintf(stderr, "calltime: warning: and %u more, which calltime report lists\n",
                sentences->len - MAX_WARNINGS);
}

/* In WAL mode SQLite keeps its changes in a second file until its last connection is closed. */
static void warn_of_open_log(const char *path)
{
    g_autofree char *log = g_strconcat(path, "-wal", NULL);
    g_autofree char *shown = terminal_escape(log);
    struct stat status;
    if (stat(log, &status) == 0 && status.st_size > 0)
        fprintf(
            stderr,
            "calltime: warning: the changes in %s are not read until SQLite closes the profile\n",
            shown);
}

struct profile *profile_files_load(const char *path, enum profile_part parts, GError **error)
{
    struct profile *profile = profile_load(path, parts, error);
    if (profile) {
        profile_files_warn(profile, path, SHORTFALL_ANY);
        warn_of_open_log(path);
    }
    return profile;
}

static bool stat_input(int argc, char **argv, int index, struct stat *status)
{
    return stat(argc ? argv[index] : SUMMARY_DEFAULT_PATH, status) == 0;
}

bool profile_files_check_output(const char *output, int argc, char **argv, GError **error)
{
    struct stat written, read;
    if (!output || g_str_equal(output, "-") || stat(output, &written) != 0)
        return true;
    for (int i = 0; i < MAX(argc, 1); i++) {
        if (stat_input(argc, argv, i, &read) && read.st_dev == written.st_dev &&
            read.st_ino == written.st_ino) {
            g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE,
                        "the output, %s, would replace the profile that is being read", output);
            return false;
        }
    }
    return true;
}

/* The group's bits alone are not passed on, since the output may belong to another group. */
static mode_t mode_of_output(int argc, char **argv)
{
    mode_t mode = DEFFILEMODE;
    for (int i = 0; i < MAX(argc, 1); i++) {
        struct stat status;
        if (!stat_input(argc, argv, i, &status) || !(status.st_mode & S_IROTH))
            return OUTPUT_FILE_PRIVATE;
        mode &= status.st_mode | OUTPUT_FILE_PRIVATE;
    }
    return mode;
}

struct output_file *profile_files_open_output(const char *output, int argc, char **argv,
                                              GError **error)
{
    if (!profile_files_check_output(output, argc, argv, error))
        return NULL;
    return output_file_open(g_strcmp0(output, "-") ? output : NULL, mode_of_output(argc, argv),
                            error);
}
