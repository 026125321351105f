#include "listings/source.h"

#include <errno.h>

#include "profile/listings.h"

#define MAX_SOURCE_MIB 64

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

/* A relative path may lie under the folder that any map leads to. */
static GPtrArray *roots_of_maps(char *const *maps)
{
    GPtrArray *roots = g_ptr_array_new_with_free_func(g_free);
    for (char *const *map = maps; map && *map; map++)
        add_roots(roots, strchr(*map, '=') + 1);
    return roots;
}

static GPtrArray *places_of(const char *path, char *const *maps, const GPtrArray *roots)
{
    GPtrArray *places = listings_source_mapped(path, maps);
    for (unsigned i = 0; !g_path_is_absolute(path) && i < roots->len; i++)
        g_ptr_array_add(places, g_build_filename(roots->pdata[i], path, NULL));
    return places;
}

/* What was found in one place. */
struct finding {
    GBytes *text;
    char *problem;
    enum {
        ABSENT,
        UNREADABLE,
        CHANGED,
        NEWER,
        MATCHING
    } grade;
};

static struct finding judge(const struct listings_file *file, GBytes *text,
                            const struct stat *status)
{
    if (file->md5) {
        g_autofree char *md5 = g_compute_checksum_for_bytes(G_CHECKSUM_MD5, text);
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

static struct finding look(const struct listings_file *file, const char *place)
{
    struct stat status;
    g_autoptr(GError) error = NULL;
    const char *reason;
    char *text;
    size_t size;
    if (stat(place, &status) != 0) {
        if (errno == ENOENT || errno == ENOTDIR)
            return (struct finding){.grade = ABSENT};
        reason = g_strerror(errno);
    } else if (!S_ISREG(status.st_mode)) {
        reason = "it is not an ordinary file";
    } else if (status.st_size > MAX_SOURCE_MIB << 20) {
        reason = "it is larger than " G_STRINGIFY(MAX_SOURCE_MIB) " MiB";
    } else if (g_file_get_contents(place, &text, &size, &error)) {
        return judge(file, g_bytes_new_take(text, size), &status);
    } else {
        reason = error->message;
    }
    return (struct finding){NULL, g_strdup_printf("%s was not read: %s.", place, reason),
                            UNREADABLE};
}

static void clear_finding(struct finding *finding)
{
    g_clear_pointer(&finding->text, g_bytes_unref);
    g_free(finding->problem);
}

/* Takes the first file that is found, unless a checksum shows that a later one is the right one. */
static struct finding search(const struct listings_file *file, GPtrArray *places)
{
    struct finding best = {.grade = ABSENT};
    for (unsigned i = 0; i < places->len && best.grade < NEWER; i++) {
        struct finding found = look(file, places->pdata[i]);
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
    g_clear_pointer(&file->text, g_bytes_unref);
    file->text = g_steal_pointer(&finding->text);
    file->problem = listings_intern(listings, finding->problem);
}

void listings_source_capture(struct profile *profile, const struct listing_options *options)
{
    g_autoptr(GPtrArray) roots = roots_of_maps(options->source_maps);
    for (unsigned i = 0; i < profile->runs->len; i++)
        if (profile_run_at(profile, i)->directory)
            add_roots(roots, profile_run_at(profile, i)->directory);

    for (unsigned i = 0; i < profile->listings->files->len; i++) {
        struct listings_file *file = listings_file_at(profile->listings, i);
        struct finding found = {.grade = ABSENT};
        if (options->no_source) {
            found.problem = g_strdup_printf(
                "%s was left out by --no-source; --source-map OLD=NEW reads it now.", file->path);
        } else {
            g_autoptr(GPtrArray) places = places_of(file->path, options->source_maps, roots);
            if (g_path_is_absolute(file->path))
                g_ptr_array_add(places, g_strdup(file->path));
            found = search(file, places);
        }
        if (!found.text && !found.problem)
            found.problem = g_strdup_printf(
                "%s was not found; --source-map OLD=NEW says where it is.", file->path);
        keep(profile->listings, file, &found);
        clear_finding(&found);
    }
}

void listings_source_complete(struct profile *profile, const struct listing_options *options)
{
    g_autoptr(GPtrArray) roots = roots_of_maps(options->source_maps);
    for (unsigned i = 0; options->source_maps && i < profile->listings->files->len; i++) {
        struct listings_file *file = listings_file_at(profile->listings, i);
        if (!file->problem)
            continue;
        g_autoptr(GPtrArray) places = places_of(file->path, options->source_maps, roots);
        struct finding found = search(file, places);
        if (file->text ? found.grade == MATCHING : found.grade != ABSENT)
            keep(profile->listings, file, &found);
        clear_finding(&found);
    }
}
