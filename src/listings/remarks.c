/*
 * Matches the compilers' optimization records with the compilation units of a profile.
 *
 * A compiler names a record after the object file that it writes, and DWARF does not say what that
 * file was. So a record's name only ranks it among the candidates. The candidates are read in that
 * order, and the first that has remarks on the unit's main source file is taken to be the unit's.
 *
 * There are two searches. The folders that the user gave with --remarks are "requested", and are
 * read without limits. A recording also looks beside the build by itself, within the limits below,
 * since the user waits for it and there is often nothing to find.
 */
#include "listings/remarks.h"

#include <dirent.h>

#include "listings/remarks/records.h"
#include "listings/source.h"
#include "symbols/lines.h"

/* The limits of the automatic search. */
#define MAX_ENTRIES             3000   /* directory entries of a build that may have no record */
#define MAX_ENTRIES_IF_EXPECTED 200000 /* when the compiler's flags say that it wrote one */
#define MAX_AUTOMATIC_BYTES     (8 << 20)
#define MAX_UNRELATED_NAMES     8 /* records that are tried although their names do not match */

#define MAX_RECORD_BYTES (1 << 30)

struct record {
    char *path;
    const char *name; /* within the path */
    int64_t written_unix_ns;
    bool opened;
    struct remarks *remarks;
    GError *error;
};

struct search {
    const struct profile *profile;
    const struct listing_options *options;
    GHashTable *records; /* by path */
    GHashTable *folders; /* the records under a folder, by its path */
    GHashTable *files;   /* indexes into the listings' files, by path */
    uint32_t *same_path; /* for each file, an earlier one with its path, or PROFILE_NONE */
    size_t budget;
};

struct candidate {
    struct record *record;
    enum {
        UNRELATED_NAME,
        NAMED_FOR_SOURCE,
        NAMED_FOR_PROGRAM_TOO,
    } fit;
    size_t shared_folders;
};

static void free_record(void *item)
{
    struct record *record = item;
    g_clear_pointer(&record->remarks, remarks_free);
    g_clear_error(&record->error);
    g_free(record->path);
    g_free(record);
}

static void add_record(struct search *search, GPtrArray *found, const char *path)
{
    struct record *record = g_hash_table_lookup(search->records, path);
    struct stat status;
    if (!record && stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        record = g_new0(struct record, 1);
        record->path = g_strdup(path);
        record->name = strrchr(record->path, '/') + 1;
        record->written_unix_ns = listings_source_written(&status);
        g_hash_table_insert(search->records, record->path, record);
    }
    if (record)
        g_ptr_array_add(found, record);
}

/* The walk is breadth first, so that the limit cuts off the deepest folders. It follows no link. */
static GPtrArray *records_under(struct search *search, const char *root, size_t entries)
{
    g_autofree char *key = g_strdup_printf("%zu %s", entries, root);
    GPtrArray *found = g_hash_table_lookup(search->folders, key);
    if (found)
        return found;
    found = g_ptr_array_new();
    g_hash_table_insert(search->folders, g_steal_pointer(&key), found);
    g_autoptr(GPtrArray) folders = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(folders, g_canonicalize_filename(root, NULL));
    for (unsigned i = 0; i < folders->len && entries; i++) {
        DIR *folder = opendir(folders->pdata[i]);
        if (!folder)
            continue;
        for (struct dirent *entry; entries && (entry = readdir(folder)); entries--) {
            bool is_record = remarks_format_of(entry->d_name) != REMARKS_NONE;
            bool may_be_folder = entry->d_type == DT_DIR || entry->d_type == DT_UNKNOWN;
            if (!is_record && (!may_be_folder || entry->d_name[0] == '.') &&
                !g_str_equal(entry->d_name, ".libs"))
                continue;
            g_autofree char *path = g_build_filename(folders->pdata[i], entry->d_name, NULL);
            if (is_record)
                add_record(search, found, path);
            else
                g_ptr_array_add(folders, g_steal_pointer(&path));
        }
        closedir(folder);
    }
    return found;
}

static const struct remarks *open_record(struct search *search, struct record *record,
                                         bool requested)
{
    size_t limit = MAX_RECORD_BYTES;
    if (!record->opened)
        record->remarks =
            remarks_read(record->path, requested ? &limit : &search->budget, &record->error);
    /* A record is known to be too large only after it has been inflated, which took time too. */
    if (!requested && g_error_matches(record->error, REMARKS_ERROR, REMARKS_TOO_LARGE))
        search->budget /= 2;
    record->opened = true;
    return record->remarks;
}

static char *stem_of(const char *path)
{
    char *name = g_path_get_basename(path);
    char *dot = strrchr(name, '.');
    if (dot)
        *dot = '\0';
    return name;
}

/* How many folders of the source's path the record's path has too. */
static size_t shared_folders(const char *record, const char *source)
{
    g_auto(GStrv) folders = g_strsplit(source, "/", -1);
    size_t shared = 0;
    for (char **folder = folders; folder[0] && folder[1]; folder++) {
        g_autofree char *between_slashes = g_strconcat("/", *folder, "/", NULL);
        shared += strstr(record, between_slashes) != NULL;
    }
    return shared;
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->fit != b->fit)
        return a->fit > b->fit ? -1 : 1;
    if (a->shared_folders != b->shared_folders)
        return a->shared_folders > b->shared_folders ? -1 : 1;
    return (a->record->written_unix_ns < b->record->written_unix_ns) -
           (a->record->written_unix_ns > b->record->written_unix_ns);
}

static enum remarks_format format_of_unit(const struct listings_unit *unit)
{
    if (g_str_has_prefix(unit->producer, "GNU "))
        return g_str_has_prefix(unit->producer, "GNU AS ") ? REMARKS_NONE : REMARKS_GCC;
    return strstr(unit->producer, "clang") ? REMARKS_CLANG : REMARKS_NONE;
}

static char *program_of(const struct search *search, const struct listings_unit *unit)
{
    return g_path_get_basename(profile_module_at(search->profile, unit->module)->path);
}

static bool is_from_linker(const struct record *record)
{
    return strstr(record->name, ".ltrans.") || strstr(record->name, ".wpa.") ||
           g_str_has_suffix(record->name, ".opt.ld.yaml");
}

/* GCC names a record PROGRAM-STEM.c.opt-record.json.gz when it compiles and links at once. */
static GArray *rank(const struct search *search, const struct listings_unit *unit,
                    const char *source, GPtrArray *records)
{
    g_autofree char *stem = stem_of(source);
    g_autofree char *program = program_of(search, unit);
    g_autofree char *program_stem = stem_of(program);
    g_autofree char *plain = g_strconcat(stem, ".", NULL);
    g_autofree char *prefixed = g_strconcat("-", plain, NULL);
    g_autofree char *own = g_strconcat(program_stem, prefixed, NULL);
    GArray *candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    for (unsigned i = 0; i < records->len; i++) {
        struct candidate candidate = {.record = records->pdata[i]};
        const char *name = candidate.record->name;
        if (remarks_format_of(name) != format_of_unit(unit) || is_from_linker(candidate.record))
            continue;
        if (g_str_has_prefix(name, own))
            candidate.fit = NAMED_FOR_PROGRAM_TOO;
        else if (g_str_has_prefix(name, plain) || strstr(name, prefixed))
            candidate.fit = NAMED_FOR_SOURCE;
        if (candidate.fit != UNRELATED_NAME)
            candidate.shared_folders = shared_folders(candidate.record->path, source);
        g_array_append_val(candidates, candidate);
    }
    g_array_sort(candidates, compare_candidates);
    return candidates;
}

/* The file that a record means by a name, or PROFILE_NONE. */
static uint32_t file_named(const struct search *search, const struct listings_unit *unit,
                           const char *name)
{
    g_autofree char *path = lines_path(unit->directory, name);
    void *index;
    if (g_hash_table_lookup_extended(search->files, path, NULL, &index))
        return GPOINTER_TO_UINT(index);
    return PROFILE_NONE;
}

/* The record's remarks on known files, as struct listings_remark. */
static GArray *place_remarks(const struct search *search, const struct listings_unit *unit,
                             const struct remarks *remarks)
{
    GArray *placed = g_array_new(FALSE, FALSE, sizeof(struct listings_remark));
    const char *last_name = NULL;
    uint32_t file = PROFILE_NONE;
    for (unsigned i = 0; remarks && i < remarks->items->len; i++) {
        struct remark from = g_array_index(remarks->items, struct remark, i);
        if (from.file != last_name)
            file = file_named(search, unit, last_name = from.file);
        struct listings_remark remark = {file,      from.line,   from.kind,
                                         from.pass, from.symbol, from.text};
        for (; remark.file != PROFILE_NONE; remark.file = search->same_path[remark.file])
            g_array_append_val(placed, remark);
    }
    return placed;
}

static bool mentions(GArray *placed, uint32_t file)
{
    for (unsigned i = 0; i < placed->len; i++)
        if (g_array_index(placed, struct listings_remark, i).file == file)
            return true;
    return false;
}

static void keep(struct listings *listings, uint32_t index, const struct record *record,
                 GArray *placed)
{
    struct listings_unit *unit = listings_unit_at(listings, index);
    for (unsigned i = 0; i < placed->len; i++)
        listings_add_remark(listings, index, g_array_index(placed, struct listings_remark, i));
    listings_sort_remarks(listings, index);
    unit->remarks_from = unit->remarks_from ?: listings_intern(listings, record->path);
    unit->problem = NULL;
}

static void explain(struct listings *listings, struct listings_unit *unit,
                    const struct record *record, bool requested)
{
    bool option_helps = !requested && (!record->error || record->error->code == REMARKS_TOO_LARGE);
    g_autofree char *problem =
        g_strdup_printf("%s was not read: %s%s.", record->path,
                        record->error ? record->error->message : "it is newer than the program",
                        option_helps ? "; --remarks DIR reads it all the same" : "");
    unit->problem = listings_intern(listings, problem);
}

/* A record that is newer than the program is from another build, unless it was requested. */
static const struct remarks *open_for(struct search *search, const struct listings_unit *unit,
                                      struct record *record, bool requested)
{
    return requested || record->written_unix_ns <= unit->built_unix_ns
               ? open_record(search, record, requested)
               : NULL;
}

static void take_from_compiler(struct search *search, uint32_t index, GPtrArray *records,
                               bool requested)
{
    struct listings *listings = search->profile->listings;
    struct listings_unit *unit = listings_unit_at(listings, index);
    g_autofree char *source = lines_path(unit->directory, unit->name);
    uint32_t main_file = file_named(search, unit, unit->name);
    g_autoptr(GArray) candidates = rank(search, unit, source, records);
    unsigned unrelated = 0;
    for (unsigned i = 0; i < candidates->len && !unit->remarks_from; i++) {
        struct candidate candidate = g_array_index(candidates, struct candidate, i);
        if (candidate.fit == UNRELATED_NAME && !requested && ++unrelated > MAX_UNRELATED_NAMES)
            break;
        const struct remarks *remarks = open_for(search, unit, candidate.record, requested);
        g_autoptr(GArray) placed = place_remarks(search, unit, remarks);
        /* The name must do where the record is empty, or no code of the main file ran. */
        bool presumed = candidate.fit != UNRELATED_NAME && remarks &&
                        (!remarks->items->len || (main_file == PROFILE_NONE && placed->len));
        if (presumed || mentions(placed, main_file))
            keep(listings, index, candidate.record, placed);
        else if (!remarks && candidate.fit != UNRELATED_NAME)
            explain(listings, unit, candidate.record, requested);
    }
}

/* With link-time optimization, the linker's records hold the remarks of all units. */
static void take_from_linker(struct search *search, uint32_t index, GPtrArray *records,
                             bool requested)
{
    struct listings *listings = search->profile->listings;
    struct listings_unit *unit = listings_unit_at(listings, index);
    g_autofree char *program = program_of(search, unit);
    g_autofree char *prefix = g_strconcat(program, ".", NULL);
    for (unsigned i = 0; i < records->len; i++) {
        struct record *record = records->pdata[i];
        if (!is_from_linker(record) || !g_str_has_prefix(record->name, prefix))
            continue;
        g_autoptr(GArray) placed =
            place_remarks(search, unit, open_for(search, unit, record, requested));
        if (placed->len)
            keep(listings, index, record, placed);
    }
}

static void take(struct search *search, uint32_t index, GPtrArray *records, bool requested)
{
    if (listings_unit_at(search->profile->listings, index)->remarks_from)
        return;
    take_from_compiler(search, index, records, requested);
    take_from_linker(search, index, records, requested);
}

static void look_beside_build(struct search *search, uint32_t index)
{
    const struct listings_unit *unit = listings_unit_at(search->profile->listings, index);
    bool expected = strstr(unit->producer, "-fsave-optimization-record");
    bool lists_flags = strstr(unit->producer, " -");
    if (lists_flags && !expected)
        return;
    g_autoptr(GPtrArray) folders =
        listings_source_mapped(unit->directory, search->options->source_maps);
    if (g_path_is_absolute(unit->directory))
        g_ptr_array_add(folders, g_strdup(unit->directory));
    g_ptr_array_add(folders,
                    g_path_get_dirname(profile_module_at(search->profile, unit->module)->path));
    /* A record is usually where the compiler ran, so the short walk comes before the long one. */
    for (int far = 0; far <= expected; far++)
        for (unsigned i = 0; i < folders->len && !unit->remarks_from; i++)
            take(search, index,
                 records_under(search, folders->pdata[i],
                               far ? MAX_ENTRIES_IF_EXPECTED : MAX_ENTRIES),
                 false);
}

/*
 * A record may come from a build in the moved tree, so files are known by those paths too. One path
 * is several files where modules were built from different versions of it, or only some have its
 * MD5.
 */
static GHashTable *index_files(const struct listings *listings, char *const *maps,
                               uint32_t *same_path)
{
    GHashTable *files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (unsigned i = 0; i < listings->files->len; i++) {
        const char *path = listings_file_at(listings, i)->path;
        void *earlier;
        same_path[i] = g_hash_table_lookup_extended(files, path, NULL, &earlier)
                           ? GPOINTER_TO_UINT(earlier)
                           : PROFILE_NONE;
        g_autoptr(GPtrArray) places = listings_source_mapped(path, maps);
        for (unsigned j = 0; j < places->len; j++)
            g_hash_table_insert(files, g_canonicalize_filename(places->pdata[j], NULL),
                                GUINT_TO_POINTER(i));
        g_hash_table_insert(files, g_strdup(path), GUINT_TO_POINTER(i));
    }
    return files;
}

void listings_remarks_gather(struct profile *profile, const struct listing_options *options,
                             bool beside_build)
{
    g_autoptr(GHashTable) records =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_record);
    g_autoptr(GHashTable) folders =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_ptr_array_unref);
    g_autofree uint32_t *same_path = g_new(uint32_t, profile->listings->files->len);
    g_autoptr(GHashTable) files = index_files(profile->listings, options->source_maps, same_path);
    struct search search = {
        profile, options, records, folders, files, same_path, MAX_AUTOMATIC_BYTES};

    g_autoptr(GPtrArray) offered = g_ptr_array_new();
    for (char **folder = options->remark_folders; folder && *folder; folder++)
        g_ptr_array_extend(offered, records_under(&search, *folder, SIZE_MAX), NULL, NULL);
    for (uint32_t i = 0; i < profile->listings->units->len; i++) {
        if (format_of_unit(listings_unit_at(profile->listings, i)) == REMARKS_NONE)
            continue;
        if (offered->len)
            take(&search, i, offered, true);
        if (beside_build)
            look_beside_build(&search, i);
    }
}
