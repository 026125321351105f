/*
 * A Ruby, Python or Java listing: source, with the time that samples found at each line. A method's
 * first line has its calls, and whatever part of its time is on no other line.
 */
#include "profile/listings/extent.h"
#include "profile/metrics.h"
#include "views/listing/steps.h"

/* The lister must have split the function's file into lines. */
static uint32_t first_line(const struct lister *lister, uint32_t function)
{
    const struct listings_function *kept = listings_find_function(lister->listings, function);
    return listings_extent_first(lister->lines[kept->file],
                                 listings_file_at(lister->listings, kept->file)->path,
                                 profile_function_at(lister->profile, function)->name, kept->line);
}

static int compare_lines(const void *left, const void *right)
{
    const struct listing_line *a = left, *b = right;
    return (a->number > b->number) - (a->number < b->number);
}

/* The code of a file itself, outside any method, as Python and Ruby name it. It has no line. */
static bool is_top_level(const struct lister *lister, uint32_t function)
{
    static const char *const names[] = {"<module>", "<main>", "<top (required)>", NULL};
    return g_strv_contains(names, profile_function_at(lister->profile, function)->name);
}

/* Of methods that start on one line, the count is that of the one listed, or else the costliest. */
static void add_method(struct lister *lister, const struct listing *listing,
                       struct listing_line *line, uint32_t function)
{
    const struct lister_function *totals = &lister->functions[function];
    line->self_cpu_ns = line->cpu_ns =
        metrics_add_known(line->cpu_ns, MAX(totals->cpu_ns - totals->lines_cpu_ns, 0));
    if (line->function == PROFILE_NONE || function == listing->function ||
        (line->function != listing->function &&
         totals->cpu_ns > lister_cpu_ns(lister, line->function))) {
        line->function = function;
        line->executed = totals->calls;
    }
}

/* Without the text, methods and times still have their lines. */
static struct listing_line *line_at(struct lister *lister, struct listing_section *section,
                                    uint32_t number)
{
    struct listing_line line = listing_blank_line(lister, section->file, number);
    unsigned index;
    if (!g_array_binary_search(section->lines, &line, compare_lines, &index)) {
        g_array_sort(g_array_append_val(section->lines, line), compare_lines);
        g_array_binary_search(section->lines, &line, compare_lines, &index);
    }
    return listing_line_at(section, index);
}

static void add_timed_lines(struct lister *lister, const struct listing *listing,
                            struct listing_section *section, struct listings_range range)
{
    const char *source = profile_function_at(lister->profile, listing->function)->source;
    const GPtrArray *all = source ? g_hash_table_lookup(lister->timed_lines, source) : NULL;
    for (unsigned i = 0; all && i < all->len; i++) {
        const struct profile_line *timed = all->pdata[i];
        /* Without its text a method's end is not known, but its own samples are in it. */
        bool is_own = timed->function == listing->function && timed->line >= range.first &&
                      !lister_line(lister, section->file, range.first);
        if (!is_own && (timed->line < range.first || timed->line > range.last))
            continue;
        struct listing_line *line = line_at(lister, section, (uint32_t)timed->line);
        bool is_built_in = !profile_function_at(lister->profile, timed->function)->source;
        line->samples = metrics_add_known(line->samples, timed->samples);
        line->cpu_ns = metrics_add_known(line->cpu_ns, timed->cpu_ns);
        line->self_cpu_ns = metrics_add_known(line->self_cpu_ns, is_built_in ? 0 : timed->cpu_ns);
    }
}

void listing_add_methods(struct lister *lister, struct listing *listing,
                         const struct listings_function *kept, bool whole_file)
{
    if (kept->file == PROFILE_NONE || !lister->definitions[kept->file])
        return;
    uint32_t count = lister_line_count(lister, kept->file);
    whole_file |= is_top_level(lister, listing->function);
    uint32_t first = whole_file ? 1 : first_line(lister, listing->function);
    uint32_t last =
        whole_file ? UINT32_MAX : listings_extent_last(lister->lines[kept->file], first);
    if (listings_file_at(lister->listings, kept->file)->excerpt &&
        (whole_file || !lister_line(lister, kept->file, first)))
        listing_note(lister, listing,
                     "The profile leaves out the source that is outside the functions that ran; "
                     "calltime source --full reads it from disk.");

    struct listing_section *section = listing_add_section(listing, kept->file, NULL);
    for (uint32_t number = first; number <= MIN(last, count); number++) {
        struct listing_line line = listing_blank_line(lister, kept->file, number);
        if (line.text)
            g_array_append_val(section->lines, line);
    }
    GArray *methods = lister->definitions[kept->file];
    for (unsigned i = 0; i < methods->len; i++) {
        uint32_t method = g_array_index(methods, uint32_t, i);
        uint32_t declared = listings_find_function(lister->listings, method)->line;
        if (is_top_level(lister, method) || MAX(declared, 1) < first ||
            declared - MIN(declared, LISTINGS_EXTENT_MAX_HEADING) > last)
            continue;
        uint32_t number = first_line(lister, method);
        if (number >= first && number <= last)
            add_method(lister, listing, line_at(lister, section, number), method);
    }
    add_timed_lines(lister, listing, section, (struct listings_range){first, last});

    int64_t most = 0;
    for (unsigned i = 0; i < section->lines->len; i++) {
        most = MAX(most, listing_line_at(section, i)->cpu_ns);
        section->cpu_ns += MAX(listing_line_at(section, i)->cpu_ns, 0);
    }
    for (unsigned i = 0; i < section->lines->len; i++)
        listing_line_at(section, i)->hot =
            listing_is_hot(listing_line_at(section, i)->cpu_ns, most);
    if (!is_top_level(lister, listing->function))
        listing->unplaced_cpu_ns = 0;
}
