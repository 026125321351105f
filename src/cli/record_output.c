#include "cli/record_output.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "profile/listings.h"
#include "profile/output_file.h"
#include "profile/store.h"

/* What parts a file's name from the rest of a word, as in --input=FILE, @FILE or sh -c 'a <FILE'.
 */
#define SEPARATORS " \t\n\"'`;|&<>()=,:@"

static bool is_file(const char *path, const struct stat *file)
{
    struct stat status;
    return path && stat(path, &status) == 0 && status.st_dev == file->st_dev &&
           status.st_ino == file->st_ino;
}

static bool word_names(const char *word, const struct stat *file)
{
    const char *equals = strchr(word, '=');
    if (is_file(word, file) || (equals && is_file(equals + 1, file)))
        return true;
    g_auto(GStrv) pieces = g_strsplit_set(word, SEPARATORS, -1);
    for (char **piece = pieces; *piece; piece++)
        if (is_file(*piece, file))
            return true;
    return false;
}

static bool is_standard_stream(const struct stat *file)
{
    return is_file("/proc/self/fd/0", file) || is_file("/proc/self/fd/1", file) ||
           is_file("/proc/self/fd/2", file);
}

static bool was_loaded(const struct profile *profile, const struct stat *file)
{
    for (guint i = 0; i < profile->modules->len; i++)
        if (is_file(profile_module_at(profile, i)->path, file))
            return true;
    for (guint i = 0; profile->listings && i < profile->listings->files->len; i++)
        if (is_file(listings_file_at(profile->listings, i)->path, file))
            return true;
    return false;
}

/* Some file systems mark every file as executable, so the contents decide. */
static bool is_program(const char *path)
{
    char start[4] = "";
    FILE *stream = fopen(path, "re");
    bool read = stream && fread(start, 1, sizeof start, stream) > 0;
    if (stream)
        fclose(stream);
    return read && (memcmp(start, "\177ELF", 4) == 0 || memcmp(start, "#!", 2) == 0);
}

/* What an output is to the program, or NULL if it may be replaced. `profile` may be NULL. */
static const char *role_of(const char *path, char *const *command, const struct profile *profile)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || output_file_is_descriptor(path) ||
        profile_is_at(path))
        return NULL;
    if (is_program(path))
        return "a program";
    for (char *const *word = command; word && *word; word++)
        if (word_names(*word, &file))
            return "a file that the command names";
    if (command && is_standard_stream(&file))
        return "the program's own input or output";
    return profile && was_loaded(profile, &file) ? "a part of the program" : NULL;
}

bool record_output_check(const char *path, char *const *command, const struct profile *profile,
                         GError **error)
{
    const char *role = role_of(path, command, profile);
    if (role)
        g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_EXIST,
                    "the output, %s, is %s; give -o another name", path, role);
    return !role;
}

bool record_output_check_script(const char *path, const char *script, GError **error)
{
    struct stat file;
    if (stat(path, &file) != 0 || !S_ISREG(file.st_mode) || !is_file(script, &file))
        return true;
    g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_EXIST,
                "the output, %s, is the script itself; give -o another name", path);
    return false;
}

char *record_output_save_elsewhere(const struct profile *profile, const char *folder)
{
    const char *const folders[] = {folder, g_get_tmp_dir(), "/tmp"};
    for (size_t i = 0; i < G_N_ELEMENTS(folders); i++) {
        /* The empty file reserves a name that nobody could have foreseen. */
        g_autofree char *path = g_build_filename(folders[i], "calltime-XXXXXX.db", NULL);
        int fd = g_mkstemp(path);
        if (fd < 0)
            continue;
        close(fd);
        if (profile_save(profile, path, NULL))
            return g_steal_pointer(&path);
        unlink(path);
    }
    return NULL;
}
