/*
 * A recording trusts the paths that it has, since they come from the program that it has just run.
 *
 * A view does not: its profile may be someone else's, made to copy a private file into a report. So
 * a view takes a file only if it lies inside a folder that the user named in a map, once links and
 * ".." are resolved, or if the profile holds its SHA-256, which its author can only have from the
 * same text.
 */
#include "listings/source.h"

#include <errno.h>
#include <stdlib.h>

#include "profile/listings.h"

#define MAX_SOURCE_MIB 64
#define MAX_TOTAL_MIB  256 /* of all files, since a profile can name one file many times */

/* Where build tools keep the packages of a Java class, whose source is known as pkg/File.java. */
static const char *const source_roots[] = {
    ".",
    "src",
    "src/main/java",
    "src/test/java",
    "src/main/kotlin",
    "src/main/scala",
    "src/java",
    "java",
    "app/src/main/java",
    "..",
    "../src",
    "../src/main/java",
};

/* What follows a folder in a path, or NULL if the path is not in it. */
static const char *path_within(const char *path, const char *folder, size_t length)
{
    while (length && folder[length - 1] == '/')
        length--;
    bool relative = !g_path_is_absolute(path) && !g_path_is_absolute(folder);
    if (relative && g_str_has_prefix(path, "./") && folder[0] != '.')
        path += length ? 2 : 1;
    if (strncmp(path, folder, length) != 0 || (path[length] && path[length] != '/'))
        return NULL;
    return path + length;
}

GPtrArray *listings_source_mapped(const char *path, char *const *maps)
{
    GPtrArray *places = g_ptr_array_new_with_free_func(g_free);
    for (char *const *map = maps; map && *map; map++) {
        const char *equals = strchr(*map, '=');
        const char *rest = path_within(path, *map, equals - *map);
        if (rest)
            g_ptr_array_add(places, g_build_filename(equals + 1, rest, NULL));
    }
    return places;
}

static void add_roots(GPtrArray *roots, const char *folder)
{
    for (size_t i = 0; i < G_N_ELEMENTS(source_roots); i++) {
        g_autofree char *root = g_build_filename(folder, source_roots[i], NULL);
        if (g_file_test(root, G_FILE_TEST_IS_DIR))
            g_ptr_array_add(roots, g_steal_pointer(&root));
    }
}

struct search {
    char *const *maps;
    GPtrArray *roots;   /* the folders that a relative path may be under */
    GPtrArray *allowed; /* the real paths of the folders that may be read, or NULL for any */
    int64_t bytes_left;
    const struct source_files *read_ahead; /* or NULL */
};

static struct search start_search(char *const *maps)
{
    struct search search = {maps, g_ptr_array_new_with_free_func(g_free), NULL, MAX_TOTAL_MIB << 20,
                            NULL};
    for (char *const *map = maps; map && *map; map++)
        add_roots(search.roots, strchr(*map, '=') + 1);
    return search;
}

static void add_run_roots(struct search *search, const struct profile *profile)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = 0; i < profile->runs->len; i++) {
        const char *directory = profile_run_at(profile, i)->directory;
        if (directory && g_hash_table_add(seen, (char *)directory))
            add_roots(search->roots, directory);
    }
}

static void end_search(struct search *search)
{
    g_ptr_array_unref(search->roots);
    g_clear_pointer(&search->allowed, g_ptr_array_unref);
}

static void allow_only_mapped_folders(struct search *search)
{
    search->allowed = g_ptr_array_new_with_free_func(free);
    for (char *const *map = search->maps; map && *map; map++) {
        char *folder = realpath(strchr(*map, '=') + 1, NULL);
        if (folder)
            g_ptr_array_add(search->allowed, folder);
    }
}

static bool is_allowed(const struct search *search, const char *place)
{
    g_autofree char *real = search->allowed ? realpath(place, NULL) : NULL;
    for (unsigned i = 0; real && i < search->allowed->len; i++)
        if (path_within(real, search->allowed->pdata[i], strlen(search->allowed->pdata[i])))
            return true;
    return !search->allowed;
}

/* The places that are not allowed are left out, so a view says nothing about what is there. */
static GPtrArray *places_of(const struct search *search, const char *path)
{
    GPtrArray *places = listings_source_mapped(path, search->maps);
    for (unsigned i = 0; !g_path_is_absolute(path) && i < search->roots->len; i++)
        g_ptr_array_add(places, g_build_filename(search->roots->pdata[i], path, NULL));
    if (g_path_is_absolute(path) && !search->allowed)
        g_ptr_array_add(places, g_strdup(path));
    for (unsigned i = places->len; i--;)
        if (!is_allowed(search, places->pdata[i]))
            g_ptr_array_remove_index(places, i);
    return places;
}

/* On failure, `reason` says why, and is NULL if there is no such file. */
static struct source_text read_source(struct search *search, const char *place, struct stat *status,
                                      const char **reason)
{
    struct source_text text = {0};
    if (stat(place, status) != 0) {
        *reason = errno == ENOENT || errno == ENOTDIR ? NULL : g_strerror(errno);
    } else if (!S_ISREG(status->st_mode)) {
        *reason = "it is not an ordinary file";
    } else if (status->st_size > MAX_SOURCE_MIB << 20) {
        *reason = "it is larger than " G_STRINGIFY(MAX_SOURCE_MIB) " MiB";
    } else if (status->st_size > search->bytes_left) {
        *reason = "the source files have more than " G_STRINGIFY(MAX_TOTAL_MIB) " MiB in all";
    } else {
        search->bytes_left -= status->st_size;
        text = source_files_read(search->read_ahead, place, status);
        *reason = text.bytes ? NULL : g_strerror(errno);
    }
    return text;
}

/* What was found in one place. */
struct finding {
    struct source_text text;
    char *problem;
    enum {
        ABSENT,
        UNREADABLE,
        CHANGED,
        NEWER,
        MATCHING
    } grade;
};

static struct finding judge(const struct listings_file *file, struct source_text text,
                            const struct stat *status)
{
    if (file->md5) {
        g_autofree char *md5 = g_compute_checksum_for_bytes(G_CHECKSUM_MD5, text.bytes);
        if (g_str_equal(md5, file->md5))
            return (struct finding){text, NULL, MATCHING};
        return (struct finding){
            text,
            g_strdup_printf("%s has changed since it was compiled, so its lines may not match.",
                            file->path),
            CHANGED};
    }
    if (listings_source_written(status) <= file->built_unix_ns)
        return (struct finding){text, NULL, MATCHING};
    return (struct finding){
        text,
        g_strdup_printf("%s is newer than the program: if it has changed, its lines may not match.",
                        file->path),
        NEWER};
}

static struct finding look(struct search *search, const struct listings_file *file,
                           const char *place)
{
    struct stat status;
    const char *reason;
    struct source_text text = read_source(search, place, &status, &reason);
    if (text.bytes)
        return judge(file, text, &status);
    if (!reason)
        return (struct finding){.grade = ABSENT};
    return (struct finding){text, g_strdup_printf("%s was not read: %s.", place, reason),
                            UNREADABLE};
}

static void clear_finding(struct finding *finding)
{
    g_clear_pointer(&finding->text.bytes, g_bytes_unref);
    g_free(finding->problem);
}

/* Takes the first file that is found, unless a checksum shows that a later one is the right one. */
static struct finding find(struct search *search, const struct listings_file *file)
{
    g_autoptr(GPtrArray) places = places_of(search, file->path);
    struct finding best = {.grade = ABSENT};
    for (unsigned i = 0; i < places->len && best.grade < NEWER; i++) {
        struct finding found = look(search, file, places->pdata[i]);
        if (found.grade <= best.grade) {
            clear_finding(&found);
            continue;
        }
        clear_finding(&best);
        best = found;
    }
    return best;
}

static void keep(struct listings *listings, struct listings_file *file, struct finding *finding)
{
    const char *sha256 = finding->text.bytes ? finding->text.sha256 : NULL;
    listings_set_text(file, g_steal_pointer(&finding->text.bytes));
    file->sha256 = listings_intern(listings, sha256);
    file->problem = listings_intern(listings, finding->problem);
}

void listings_source_capture(struct profile *profile, const struct listing_options *options,
                             const struct source_files *read_ahead)
{
    struct search search = start_search(options->source_maps);
    search.read_ahead = read_ahead;
    add_run_roots(&search, profile);
    for (unsigned i = 0; i < profile->listings->files->len; i++) {
        struct listings_file *file = listings_file_at(profile->listings, i);
        struct finding found = {.grade = ABSENT};
        if (options->no_source)
            found.problem = g_strdup_printf(
                "%s was left out by --no-source; --source-map OLD=NEW reads it now.", file->path);
        else
            found = find(&search, file);
        if (!found.text.bytes && !found.problem)
            found.problem = g_strdup_printf(
                "%s was not found; --source-map OLD=NEW says where it is.", file->path);
        keep(profile->listings, file, &found);
        clear_finding(&found);
    }
    end_search(&search);
}

/* Replaces a text that is missing, or in doubt, with a better one. */
static void read_mapped_files(struct listings *listings, char *const *maps, bool *replaced)
{
    struct search search = start_search(maps);
    allow_only_mapped_folders(&search);
    for (unsigned i = 0; i < listings->files->len; i++) {
        struct listings_file *file = listings_file_at(listings, i);
        if (!file->problem)
            continue;
        struct finding found = find(&search, file);
        replaced[i] = file->text ? found.grade == MATCHING : found.grade != ABSENT;
        if (replaced[i])
            keep(listings, file, &found);
        clear_finding(&found);
    }
    end_search(&search);
}

/* The whole of the file that an excerpt was cut from, or NULL. */
static GBytes *find_original(struct search *search, const struct listings_file *file)
{
    g_autoptr(GPtrArray) places = places_of(search, file->path);
    for (unsigned i = 0; i < places->len; i++) {
        struct stat status;
        const char *reason;
        struct source_text text = read_source(search, places->pdata[i], &status, &reason);
        if (text.bytes && g_str_equal(text.sha256, file->sha256))
            return text.bytes;
        g_bytes_unref(text.bytes);
    }
    return NULL;
}

static void read_originals(struct profile *profile, char *const *maps, bool *replaced)
{
    struct search search = start_search(maps);
    add_run_roots(&search, profile);
    for (unsigned i = 0; i < profile->listings->files->len; i++) {
        struct listings_file *file = listings_file_at(profile->listings, i);
        GBytes *text = file->excerpt ? find_original(&search, file) : NULL;
        if (text) {
            listings_set_text(file, text);
            replaced[i] = true;
        } else if (file->excerpt && !file->problem) {
            g_autofree char *problem = g_strdup_printf(
                "%s has changed or moved since the recording, so only the functions that ran are "
                "shown; --source-map OLD=NEW says where a copy is.",
                file->path);
            file->problem = listings_intern(profile->listings, problem);
        }
    }
    end_search(&search);
}

bool *listings_source_complete(struct profile *profile, const struct listing_options *options)
{
    bool *replaced = g_new0(bool, profile->listings->files->len + 1);
    if (options->source_maps)
        read_mapped_files(profile->listings, options->source_maps, replaced);
    if (options->whole_source)
        read_originals(profile, options->source_maps, replaced);
    return replaced;
}
