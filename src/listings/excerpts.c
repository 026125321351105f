/*
 * Profiles get attached to bug reports, and the files that a program loads hold more than its code:
 * a password is typically a global, a class attribute or a line of a settings file. So a profile
 * keeps only the bodies of the functions that ran.
 *
 * Code outside any function runs too, and runtimes report it as functions: Python's modules and
 * class bodies, Ruby's top level, Java's and C++'s static initializers. These are what must not be
 * kept. Such a line stays only if samples show that it is hot itself, which only native code has.
 *
 * Where it is unclear how far a function reaches, less is kept: `source --full` can read the rest.
 */
#include "listings/excerpts.h"

#include "profile/listings/extent.h"
#include "profile/listings/text.h"

#define MAX_GAP           60 /* lines without code that are still taken to be inside a function */
#define MAX_CLOSING_LINES 4  /* after the last with code, in which closing braces are looked for */
#define MIN_HOT_SAMPLES   10 /* so that a stray sample cannot decide what a profile reveals */
#define MIN_HOT_PERCENT   1  /* of all the profile's samples */

/* One source file, while its excerpt is chosen. */
struct source {
    const struct listings_file *file;
    GStringChunk *strings;
    GPtrArray *lines; /* see split */
    GArray *kept;     /* struct listings_range */
};

/* Gives it its lines as profile/listings/extent.h takes them, which are none if it has no text.
 * Most of the files that a script imports need none, since only their top level has run. */
static struct source *split(struct source *source)
{
    source->lines = source->lines ?: listings_text_lines(source->file, source->strings);
    return source;
}

static void close_source(struct source *source)
{
    g_clear_pointer(&source->lines, g_ptr_array_unref);
    g_array_unref(source->kept);
}

static void keep(struct source *source, uint32_t first, uint32_t last)
{
    struct listings_range range = {first, last};
    g_array_append_val(source->kept, range);
}

/* Ruby, Python and Java */

struct patterns {
    GRegex *outside;    /* a name such as <module>, <class:Shop>, <listcomp> or Shop.<clinit> */
    GRegex *type;       /* a line that declares a class or its like */
    GRegex *definition; /* a line that defines a Ruby or Python method, or opens a block as one */
};

static struct patterns compile_patterns(void)
{
    return (struct patterns){
        g_regex_new("<(?!lambda>|init>)[a-z][^<>]*>(\\(.*\\))?$", G_REGEX_RAW, 0, NULL),
        g_regex_new("^(?:[a-z-]+\\s+)*?(?:class|module|enum|record|interface)\\s+([^\\s(:<{;]+)",
                    G_REGEX_RAW, 0, NULL),
        g_regex_new(
            "\\b(def|define_method|define_singleton_method)\\b|\\sdo( *\\|.*\\|)?\\s*(#.*)?$",
            G_REGEX_RAW, 0, NULL),
    };
}

/* The line that names what starts at `first`, which comes after any decorators. */
static const char *heading_of(const struct source *source, uint32_t first, uint32_t last)
{
    size_t indent = listings_extent_indent(source->lines, first);
    for (uint32_t at = first; at <= last; at++) {
        const char *words = listings_extent_words(source->lines, at);
        if (listings_extent_indent(source->lines, at) == indent && !strchr("@)#", *words))
            return words;
    }
    return listings_extent_words(source->lines, first);
}

static void keep_method(struct source *source, const struct patterns *patterns, const char *path,
                        const char *name, uint32_t line)
{
    if (!line || g_regex_match(patterns->outside, name, 0, NULL))
        return;
    uint32_t first = listings_extent_first(split(source)->lines, path, name, line);
    uint32_t last = listings_extent_last(source->lines, first);
    const char *heading = heading_of(source, first, last);
    g_autofree char *declared = listings_extent_declared_name(name);
    bool defines =
        strstr(heading, declared) || g_regex_match(patterns->definition, heading, 0, NULL);

    g_autoptr(GMatchInfo) match = NULL;
    if (g_regex_match(patterns->type, heading, 0, &match)) {
        /* This is a Python class body or a method that Java generated, unless it is a one-liner. */
        g_autofree char *type = g_match_info_fetch(match, 1);
        g_autofree char *constructor = g_strconcat(type, "(", NULL);
        if (defines && !g_str_equal(constructor, declared))
            keep(source, first, first);
    } else if (defines) {
        keep(source, first, last);
    } else if (!strstr(name, ".<init>")) {
        /* A lambda or an accessor has no body by its indentation. Java's <init> may be at a field.
         */
        keep(source, first, first);
    }
}

/* Native code */

/* A line that has code in one scope, which is the function itself or one of its inlinings. */
struct place {
    uint32_t scope, file, line;
};

static int compare_places(const void *left, const void *right)
{
    const struct place *a = left, *b = right;
    if (a->scope != b->scope)
        return a->scope < b->scope ? -1 : 1;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

/* What GCC and Clang call the functions that they make of the initializers of C++ globals. */
static bool is_initializer(const char *name)
{
    static const char *const prefixes[] = {
        "_GLOBAL__",     "__static_initialization_and_destruction",
        "__cxx_global_", "__tls_init",
        "__tcf_",        "global constructors keyed to"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++)
        if (g_str_has_prefix(name, prefixes[i]))
            return true;
    return false;
}

static GArray *places_of(const struct listings_function *function)
{
    GArray *places = g_array_new(FALSE, FALSE, sizeof(struct place));
    struct place place = {PROFILE_NONE, function->file, function->line};
    g_array_append_val(places, place);
    for (unsigned i = 0; i < function->inlinings->len; i++) {
        const struct listings_inlining *inlining = listings_inlining_at(function, i);
        place = (struct place){inlining->parent, inlining->call_file, inlining->call_line};
        g_array_append_val(places, place);
    }
    for (unsigned i = 0; i < function->parts->len; i++) {
        const struct listings_part *part = listings_part_at(function, i);
        for (unsigned j = 0; j < part->rows->len; j++) {
            const struct listings_row *row = listings_row_at(part, j);
            place = (struct place){row->inlining, row->file, row->line};
            g_array_append_val(places, place);
        }
    }
    g_array_sort(places, compare_places);
    return places;
}

static bool ends_function(const struct source *source, uint32_t line)
{
    const char *words = listings_extent_words(source->lines, line);
    return listings_extent_indent(source->lines, line) == 0 && *words != '#' && strchr(words, '}');
}

/*
 * Whether two lines with code are in one function. They may not be, although they have one scope:
 * with little debug information, the lines of an inlined function pass for those of its caller.
 */
static bool are_in_one_body(const struct source *source, uint32_t first, uint32_t last)
{
    if (last - first > MAX_GAP)
        return false;
    for (uint32_t at = first; at < last; at++)
        if (ends_function(source, at))
            return false;
    return true;
}

/* The last lines of a function often have no code of their own. */
static uint32_t after_closing_braces(const struct source *source, uint32_t line)
{
    for (unsigned i = 0; i < MAX_CLOSING_LINES && line < source->lines->len; i++, line++)
        if (*listings_extent_words(source->lines, line + 1) != '}' ||
            listings_extent_indent(source->lines, line + 1) >=
                listings_extent_indent(source->lines, line))
            break;
    return line;
}

/* Returns whether some of its lines are outside any function, and so were not kept. */
static bool keep_function(struct source *sources, const struct profile *profile,
                          const struct listings_function *function)
{
    g_autoptr(GArray) array = places_of(function);
    const struct place *places = (void *)array->data;
    bool has_lines_outside = false;
    for (unsigned i = 0; i < array->len; i++) {
        const struct place *place = &places[i], *next = i + 1 < array->len ? place + 1 : NULL;
        if (place->file == PROFILE_NONE || !place->line || (next && !compare_places(place, next)))
            continue;
        const char *name = place->scope == PROFILE_NONE
                               ? profile_function_at(profile, function->function)->name
                               : profile->listings->names
                                     ->pdata[listings_inlining_at(function, place->scope)->name];
        struct source *source = split(&sources[place->file]);
        if (is_initializer(name))
            has_lines_outside = true;
        else if (next && next->scope == place->scope && next->file == place->file &&
                 are_in_one_body(source, place->line, next->line))
            keep(source, place->line, next->line);
        else
            keep(source, place->line, after_closing_braces(source, place->line));
    }
    return has_lines_outside;
}

static const struct listings_row *row_at(const struct listings_function *function, uint64_t address)
{
    const struct listings_row *found = NULL;
    for (unsigned i = 0; i < function->parts->len; i++) {
        const struct listings_part *part = listings_part_at(function, i);
        uint64_t offset = address - part->address;
        for (unsigned j = 0; offset < g_bytes_get_size(part->bytes) && j < part->rows->len; j++)
            if (listings_row_at(part, j)->offset <= offset)
                found = listings_row_at(part, j);
    }
    return found;
}

/* Keeps a line if it has the samples that it takes, counting those of an earlier call too. */
static void count_samples(struct source *sources, GHashTable *by_line, struct place place,
                          int64_t samples, int64_t hot)
{
    if (place.file == PROFILE_NONE || !place.line)
        return;
    void *key = GSIZE_TO_POINTER((size_t)place.file << 32 | place.line);
    int64_t sum = (int64_t)GPOINTER_TO_SIZE(g_hash_table_lookup(by_line, key));
    g_hash_table_insert(by_line, key, GSIZE_TO_POINTER(MIN(sum + samples, hot)));
    if (sum < hot && sum + samples >= hot)
        keep(&sources[place.file], place.line, place.line);
}

/* A sample counts at its own line, and at each line that called the code that was inlined there. */
static void keep_hot_lines(struct source *sources, const struct profile *profile,
                           const bool *has_lines_outside)
{
    g_autoptr(GHashTable) by_line = g_hash_table_new(NULL, NULL);
    int64_t total = 0;
    for (unsigned i = 0; i < profile->instructions->len; i++)
        total += profile_instruction_at(profile, i)->samples;
    int64_t hot = MAX(MIN_HOT_SAMPLES, total / 100 * MIN_HOT_PERCENT);

    for (unsigned i = 0; i < profile->instructions->len; i++) {
        const struct profile_instruction *instruction = profile_instruction_at(profile, i);
        if (!instruction->samples || !has_lines_outside[instruction->function])
            continue;
        const struct listings_function *function =
            listings_find_function(profile->listings, instruction->function);
        const struct listings_row *row = row_at(function, instruction->address);
        if (!row)
            continue;
        for (struct place place = {row->inlining, row->file, row->line};;) {
            count_samples(sources, by_line, place, instruction->samples, hot);
            if (place.scope == PROFILE_NONE)
                break;
            const struct listings_inlining *call = listings_inlining_at(function, place.scope);
            place = (struct place){call->parent, call->call_file, call->call_line};
        }
    }
}

static void choose_lines(struct source *sources, const struct profile *profile)
{
    const struct listings *listings = profile->listings;
    struct patterns patterns = compile_patterns();
    g_autofree bool *has_lines_outside = g_new0(bool, profile->functions->len);
    for (unsigned i = 0; i < listings->functions->len; i++) {
        const struct listings_function *listed = listings_function_at(listings, i);
        const struct profile_function *function = profile_function_at(profile, listed->function);
        if (listed->file == PROFILE_NONE && listed->unit == PROFILE_NONE)
            continue;
        if (profile_module_at(profile, function->module)->native)
            has_lines_outside[listed->function] = keep_function(sources, profile, listed);
        else if (listed->file != PROFILE_NONE)
            keep_method(&sources[listed->file], &patterns,
                        listings_file_at(listings, listed->file)->path, function->name,
                        listed->line);
    }
    keep_hot_lines(sources, profile, has_lines_outside);
    g_regex_unref(patterns.outside);
    g_regex_unref(patterns.type);
    g_regex_unref(patterns.definition);
}

/* A remark can quote its statement, string constants and all. */
static void cut_remarks(struct listings_unit *unit, const struct source *sources,
                        const bool *chosen)
{
    unsigned count = 0;
    for (unsigned i = 0; i < unit->remarks->len; i++) {
        struct listings_remark remark = *listings_remark_at(unit, i);
        if ((chosen && !chosen[remark.file]) ||
            listings_text_in_ranges(sources[remark.file].kept, remark.line))
            *listings_remark_at(unit, count++) = remark;
    }
    g_array_set_size(unit->remarks, count);
}

void listings_excerpts_cut(struct profile *profile, const bool *chosen)
{
    struct listings *listings = profile->listings;
    g_autoptr(GStringChunk) strings = g_string_chunk_new(1 << 16);
    g_autofree struct source *sources = g_new(struct source, listings->files->len);
    for (unsigned i = 0; i < listings->files->len; i++)
        sources[i] = (struct source){listings_file_at(listings, i), strings, NULL,
                                     g_array_new(FALSE, FALSE, sizeof(struct listings_range))};
    choose_lines(sources, profile);

    for (unsigned i = 0; i < listings->files->len; i++) {
        listings_text_join_ranges(sources[i].kept);
        if (!chosen || chosen[i])
            listings_text_cut(listings_file_at(listings, i), sources[i].kept);
    }
    for (unsigned i = 0; i < listings->units->len; i++)
        cut_remarks(listings_unit_at(listings, i), sources, chosen);
    for (unsigned i = 0; i < listings->files->len; i++)
        close_source(&sources[i]);
}
