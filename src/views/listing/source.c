/*
 * A native listing's source. An instruction counts at its own line, and also at each call by which
 * it was inlined: the function's own section so accounts for all its time, and the sections of
 * inlined functions break that down.
 */
#include "profile/metrics.h"
#include "views/listing/steps.h"

#define WIDEST_GAP    60  /* lines without code that are still taken to be inside the function */
#define LONGEST_UNCUT 120 /* lines of a function that a trimmed listing shows whole */
#define CONTEXT       3   /* lines that it keeps around one that matters */
#define SHORTEST_CUT  4
#define CLOSING_LINES 4 /* after the last with code, in which closing brackets are looked for */

/* One instruction, counted at one line: its own, or that of a call by which it was inlined. */
struct visit {
    uint32_t name; /* of the inlined function, or PROFILE_NONE for the function's own lines */
    uint32_t file, line;
    uint32_t instruction;
    bool innermost;
};

static void add_visits(GArray *visits, const struct listings_function *kept, uint32_t instruction,
                       struct listing_origin origin)
{
    for (bool innermost = true;;) {
        const struct listings_inlining *inlining =
            origin.inlining == PROFILE_NONE ? NULL : listings_inlining_at(kept, origin.inlining);
        struct visit visit = {inlining ? inlining->name : PROFILE_NONE, origin.file, origin.line,
                              instruction, innermost};
        if (origin.file != PROFILE_NONE && origin.line) {
            g_array_append_val(visits, visit);
            innermost = false;
        }
        if (!inlining)
            return;
        origin =
            (struct listing_origin){inlining->call_file, inlining->call_line, inlining->parent};
    }
}

static int compare_visits(const void *left, const void *right)
{
    const struct visit *a = left, *b = right;
    if (a->name != b->name)
        return a->name < b->name ? -1 : 1;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->line > b->line) - (a->line < b->line);
}

/* The sort is stable, so the visits of a line are in the order of their instructions. */
static void add_up(struct listing *listing, struct listing_line *line, const struct visit *visits,
                   size_t count)
{
    int64_t own_executed = PROFILE_UNKNOWN;
    const struct listing_instruction *hottest =
        listing_instruction_at(listing, visits[0].instruction);
    for (size_t i = 0; i < count; i++) {
        /* A function that is inlined into itself passes one line twice. */
        if (i && visits[i].instruction == visits[i - 1].instruction)
            continue;
        const struct listing_instruction *code =
            listing_instruction_at(listing, visits[i].instruction);
        line->samples = metrics_add_known(line->samples, code->samples);
        line->cpu_ns = metrics_add_known(line->cpu_ns, code->cpu_ns);
        line->self_cpu_ns = metrics_add_known(
            line->self_cpu_ns, visits[i].innermost ? code->cpu_ns : MIN(code->cpu_ns, 0));
        line->instructions = metrics_add_known(line->instructions, code->executed);
        line->executed = MAX(line->executed, code->executed);
        if (code->samples > hottest->samples ||
            (code->samples == hottest->samples && code->executed > hottest->executed))
            hottest = code;
        if (!visits[i].innermost)
            continue;
        own_executed = MAX(own_executed, code->executed);
        line->loops |= code->jumps_to <= visits[i].instruction && g_str_equal(code->kind, "branch");
    }
    line->address = hottest->address;
    /* A loop in inlined code says nothing of how often the line that calls it ran. */
    if (own_executed > 0)
        line->executed = own_executed;
    listing->unplaced_cpu_ns -= MAX(line->self_cpu_ns, 0);
}

static uint32_t last_number(const struct listing_section *section)
{
    return section->lines->len ? listing_line_at(section, section->lines->len - 1)->number : 0;
}

static void add_blank_lines(struct lister *lister, struct listing_section *section, uint32_t from,
                            uint32_t to)
{
    for (uint32_t number = from; number < to && lister_line(lister, section->file, number);
         number++) {
        struct listing_line line = listing_blank_line(lister, section->file, number);
        g_array_append_val(section->lines, line);
    }
}

/* Adds the lines between the last and `next`, or from the definition if that lies between. */
static void fill_gap(struct lister *lister, struct listing_section *section, uint32_t definition,
                     uint32_t next)
{
    uint32_t last = last_number(section);
    uint32_t from = definition > last && definition <= next ? definition : last ? last + 1 : next;
    if (next - from <= WIDEST_GAP)
        add_blank_lines(lister, section, from, next);
}

/* The last lines of a function often have no code of their own. */
static void close_brackets(struct lister *lister, struct listing_section *section)
{
    for (unsigned i = 0; i < CLOSING_LINES; i++) {
        uint32_t last = last_number(section);
        const char *before = lister_line(lister, section->file, last);
        const char *next = lister_line(lister, section->file, last + 1);
        if (!before || !next || next[strspn(next, " ")] != '}' ||
            strspn(next, " ") >= strspn(before, " "))
            return;
        add_blank_lines(lister, section, last + 1, last + 2);
    }
}

static void add_section(struct lister *lister, struct listing *listing,
                        const struct listings_function *kept, const struct visit *visits,
                        size_t count)
{
    bool own = visits->name == PROFILE_NONE;
    uint32_t definition = own && visits->file == kept->file ? kept->line : 0;
    const char *name =
        own ? NULL : lister_text(lister, lister->listings->names->pdata[visits->name]);
    struct listing_section *section = listing_add_section(listing, visits->file, name);
    section->cpu_ns = PROFILE_UNKNOWN;
    for (size_t start = 0, end = 0; start < count; start = end) {
        while (end < count && visits[end].line == visits[start].line)
            end++;
        fill_gap(lister, section, definition, visits[start].line);
        struct listing_line line = listing_blank_line(lister, visits->file, visits[start].line);
        add_up(listing, &line, visits + start, end - start);
        section->cpu_ns = metrics_add_known(section->cpu_ns, line.cpu_ns);
        g_array_append_val(section->lines, line);
    }
    if (own)
        close_brackets(lister, section);
}

static int compare_sections(const void *left, const void *right, void *home)
{
    const struct listing_section *a = left, *b = right;
    int a_rank = a->inlined ? 2 : a->file != *(uint32_t *)home;
    int b_rank = b->inlined ? 2 : b->file != *(uint32_t *)home;
    return a_rank != b_rank ? a_rank - b_rank : (a->cpu_ns < b->cpu_ns) - (a->cpu_ns > b->cpu_ns);
}

static void mark_hot(struct listing *listing)
{
    int64_t most = 0;
    for (unsigned i = 0; i < listing->sections->len; i++)
        for (unsigned j = 0; j < listing_section_at(listing, i)->lines->len; j++)
            most = MAX(most, listing_line_at(listing_section_at(listing, i), j)->samples);
    for (unsigned i = 0; i < listing->sections->len; i++) {
        for (unsigned j = 0; j < listing_section_at(listing, i)->lines->len; j++) {
            struct listing_line *line = listing_line_at(listing_section_at(listing, i), j);
            line->hot = listing_is_hot(line->samples, most);
        }
    }
}

static bool matters(const struct listing_line *line)
{
    return line->samples > 0 || line->instructions > 0;
}

static void trim(struct listing_section *section)
{
    unsigned count = section->lines->len;
    if (!section->inlined && count <= LONGEST_UNCUT)
        return;
    for (unsigned start = 0, end = 0; start < count; start = ++end) {
        while (end < count && !matters(listing_line_at(section, end)))
            end++;
        bool idle = end - start == count;
        if (idle && !section->inlined)
            return;
        section->trimmed = idle;
        /* The first lines of the function itself are kept, since they hold its signature. */
        int from = start || !section->inlined ? start + CONTEXT : 0;
        int to = end < count ? (int)end - CONTEXT : (int)count;
        if (to - from < SHORTEST_CUT && !idle)
            continue;
        while (from < to)
            listing_line_at(section, from++)->trimmed = true;
    }
}

void listing_add_source(struct lister *lister, struct listing *listing,
                        const struct listings_function *kept, GArray *origins)
{
    g_autoptr(GArray) array = g_array_new(FALSE, FALSE, sizeof(struct visit));
    for (uint32_t i = 0; i < origins->len; i++)
        add_visits(array, kept, i, g_array_index(origins, struct listing_origin, i));
    g_array_sort(array, compare_visits);
    const struct visit *visits = (void *)array->data;
    for (size_t start = 0, end = 0; start < array->len; start = end) {
        while (end < array->len && visits[end].name == visits[start].name &&
               visits[end].file == visits[start].file)
            end++;
        add_section(lister, listing, kept, visits + start, end - start);
    }
    g_array_sort_with_data(listing->sections, compare_sections, (void *)&kept->file);
    mark_hot(listing);
    for (unsigned i = 0; i < listing->sections->len; i++)
        trim(listing_section_at(listing, i));
}
