/*
 * The compiler's commentary on a listing: its flags, its remarks, and the inlining that DWARF
 * shows.
 *
 * A remark names a line and the symbol that was being compiled. One line can become many functions
 * (template instances, clones and inlined copies), each optimized differently, so a line's remarks
 * must be sifted by their symbol.
 */
#include "views/listing/steps.h"

#define SHORT_ARGUMENTS 12 /* characters of template arguments that a brief remark keeps */

/* How surely a remark is about the function, and not about another made from the same line. */
enum relevance {
    OF_ANOTHER,
    OF_A_CLONE, /* "sum" for "sum.constprop.0", or the reverse */
    OF_THIS,
};

struct commentary {
    struct lister *lister;
    const struct listings_function *kept;
    const struct listings_unit *unit;
    const char *name;
};

static enum relevance relevance_of(const struct commentary *commentary, const char *symbol)
{
    if (!symbol || g_str_equal(symbol, commentary->name))
        return OF_THIS;
    const char *own = commentary->kept->symbol ?: "";
    size_t length = strcspn(symbol, ".");
    if (length != strlen(own) || strncmp(symbol, own, length) != 0)
        return OF_ANOTHER;
    /* A demangled name has the suffix too, as in "sum(int) [clone .constprop.0]". */
    bool same = symbol[length] ? strstr(commentary->name, symbol + length) != NULL
                               : !strchr(commentary->name, '.');
    return same ? OF_THIS : OF_A_CLONE;
}

/*
 * A remark's sentence names functions with all their template arguments, which can fill a screen.
 * An angle bracket opens such a list if it touches a name, and closes before the sentence ends. GCC
 * then gives the arguments again, as "[with T = int]".
 */
static const char *without_template_arguments(struct lister *lister, const char *text)
{
    g_autoptr(GString) brief = g_string_new(NULL);
    for (const char *at = text; *at; at++) {
        const char *end = at;
        if (g_str_has_prefix(at, " [with ")) {
            end++;
            for (int depth = 1; depth && *++end;)
                depth += (*end == '[') - (*end == ']');
            at = *end ? end : end - 1;
            continue;
        }
        if (*at == '<' && at > text && (g_ascii_isalnum(at[-1]) || at[-1] == '_') &&
            !g_str_has_suffix(brief->str, "operator"))
            for (int depth = 1; depth && *++end;)
                depth += (*end == '<') - (*end == '>' && end[-1] != '-');
        if (*end && end - at > SHORT_ARGUMENTS) {
            g_string_append(brief, "<...>");
            at = end;
        } else {
            g_string_append_c(brief, *at);
        }
    }
    return g_string_chunk_insert_const(lister->strings, brief->str);
}

static void add_remark(struct listing_line *line, struct listing_remark remark)
{
    if (!line->remarks)
        line->remarks = g_array_new(FALSE, FALSE, sizeof remark);
    for (unsigned i = 0; i < line->remarks->len; i++)
        if (g_array_index(line->remarks, struct listing_remark, i).text == remark.text)
            return;
    g_array_append_val(line->remarks, remark);
}

static unsigned first_remark(const struct listings_unit *unit, uint32_t file, uint32_t line)
{
    unsigned low = 0, high = unit->remarks->len;
    while (low < high) {
        unsigned middle = low + (high - low) / 2;
        const struct listings_remark *remark = listings_remark_at(unit, middle);
        if (remark->file < file || (remark->file == file && remark->line < line))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/*
 * Of each pass's remarks on a line, takes those that are most surely about this function. A
 * function's own line may make do with another's, since DWARF and the record name constructors
 * differently; an inlined line may not, since each copy fares differently.
 */
static void add_recorded(const struct commentary *commentary, const struct listing_section *section,
                         struct listing_line *line)
{
    const struct listings_unit *unit = commentary->unit;
    unsigned start = first_remark(unit, section->file, line->number);
    unsigned end = first_remark(unit, section->file, line->number + 1);
    if (start >= end)
        return;
    g_autoptr(GHashTable) best = g_hash_table_new(g_str_hash, g_str_equal);
    bool named = false;
    for (unsigned i = start; i < end; i++) {
        const struct listings_remark *remark = listings_remark_at(unit, i);
        enum relevance relevance = relevance_of(commentary, remark->symbol);
        named |= remark->symbol && relevance != OF_ANOTHER;
        if (relevance > GPOINTER_TO_UINT(g_hash_table_lookup(best, remark->pass)))
            g_hash_table_insert(best, (char *)remark->pass, GUINT_TO_POINTER(relevance));
    }
    for (unsigned i = start; i < end; i++) {
        const struct listings_remark *remark = listings_remark_at(unit, i);
        enum relevance relevance = relevance_of(commentary, remark->symbol);
        if (relevance < GPOINTER_TO_UINT(g_hash_table_lookup(best, remark->pass)) ||
            (section->inlined && !remark->symbol) ||
            (relevance == OF_ANOTHER && (section->inlined || named)))
            continue;
        const char *text = lister_text(commentary->lister, remark->text);
        add_remark(line, (struct listing_remark){
                             .kind = listings_remark_kinds[remark->kind],
                             .pass = lister_text(commentary->lister, remark->pass),
                             .text = text,
                             .brief = without_template_arguments(commentary->lister, text),
                             .inlined = remark->kind == LISTINGS_PASSED &&
                                        g_str_has_suffix(remark->pass, "inline"),
                         });
    }
}

/*
 * GCC copies a loop when it vectorises or versions it, and its remarks on every copy name the same
 * line. It says "it never loops" of the copy that finishes the last few elements, which reads as if
 * the loop itself were gone. Where the line still has a loop, the remark says that it is of a copy.
 */
static void clarify_unrolling(struct lister *lister, struct listing_line *line)
{
    struct listing_remark *remarks = (void *)line->remarks->data;
    bool vectorized = false;
    for (unsigned i = 0; i < line->remarks->len; i++)
        vectorized |= g_str_has_prefix(remarks[i].text, "loop vectorized");
    if (!line->loops)
        return;
    const char *clearer = lister_text(
        lister, vectorized ? "the copy of the loop for the elements that are left over was unrolled"
                           : "one copy of the loop was unrolled completely");
    bool said = false;
    for (unsigned i = line->remarks->len; i--;) {
        if (!strstr(remarks[i].text, "it never loops") &&
            !strstr(remarks[i].text, "iterations completely unrolled"))
            continue;
        remarks[i].text = remarks[i].brief = clearer;
        if (said)
            g_array_remove_index(line->remarks, i);
        said = true;
    }
}

/* What a programmer can act on comes first, and the routine business of inlining last. */
static int rank_of(const struct listing_remark *remark)
{
    if (g_str_has_suffix(remark->pass, "inline"))
        return remark->inlined ? 5 : g_str_equal(remark->pass, "einline") ? 4 : 3;
    if (remark->kind == listings_remark_kinds[LISTINGS_MISSED])
        return 0;
    return remark->kind == listings_remark_kinds[LISTINGS_ANALYSIS] ? 1 : 2;
}

static int compare_remarks(const void *left, const void *right)
{
    return rank_of(left) - rank_of(right);
}

static int compare_line_with_number(const void *item, const void *key)
{
    uint32_t number = ((const struct listing_line *)item)->number, wanted = *(const uint32_t *)key;
    return (number > wanted) - (number < wanted);
}

static struct listing_line *find_line(struct listing *listing, const char *inlined, uint32_t file,
                                      uint32_t number)
{
    for (unsigned i = 0, index; i < listing->sections->len; i++) {
        struct listing_section *section = listing_section_at(listing, i);
        if (section->inlined == inlined && section->file == file &&
            g_array_binary_search(section->lines, &number, compare_line_with_number, &index))
            return listing_line_at(section, index);
    }
    return NULL;
}

static bool tells_of_inlining(const struct listing_line *line, const char *name)
{
    for (unsigned i = 0; line->remarks && i < line->remarks->len; i++) {
        struct listing_remark remark = g_array_index(line->remarks, struct listing_remark, i);
        if (remark.inlined && !g_str_has_prefix(remark.text, "inlined ") &&
            strstr(remark.text, name))
            return true;
    }
    return false;
}

static void add_inlinings(struct lister *lister, struct listing *listing,
                          const struct listings_function *kept)
{
    g_autofree const char **names = g_new(const char *, kept->inlinings->len);
    for (unsigned i = 0; i < kept->inlinings->len; i++) {
        const struct listings_inlining *inlining = listings_inlining_at(kept, i);
        names[i] = lister_text(lister, lister->listings->names->pdata[inlining->name]);
        struct listing_line *line =
            find_line(listing, inlining->parent == PROFILE_NONE ? NULL : names[inlining->parent],
                      inlining->call_file, inlining->call_line);
        if (!line || tells_of_inlining(line, names[i]))
            continue;
        add_remark(line, (struct listing_remark){
                             .kind = listings_remark_kinds[LISTINGS_PASSED],
                             .pass = "inline",
                             .text = lister_printf(lister, "inlined %s", names[i]),
                             .brief = lister_printf(lister, "inlined %s",
                                                    lister_short_name(lister, names[i])),
                             .inlined = true,
                         });
    }
}

static const char *advice(const struct listings_unit *unit)
{
    if (unit->problem || unit->remarks_from || g_str_has_prefix(unit->producer, "GNU AS "))
        return unit->problem;
    if (strstr(unit->producer, "-fsave-optimization-record"))
        return "The compiler's optimization record was not found; --remarks DIR says where it is.";
    if (strstr(unit->producer, "rustc"))
        return NULL;
    if (strstr(unit->producer, "clang") && !strstr(unit->producer, " -"))
        return "To see what was vectorised, unrolled or inlined, and why not, build with "
               "-fsave-optimization-record; to see Clang's flags, with -grecord-command-line.";
    return "To see what was vectorised, unrolled or inlined, and why not, build with "
           "-fsave-optimization-record.";
}

void listing_add_remarks(struct lister *lister, struct listing *listing,
                         const struct listings_function *kept)
{
    if (kept->unit == PROFILE_NONE)
        return;
    struct commentary commentary = {lister, kept, listings_unit_at(lister->listings, kept->unit),
                                    profile_function_at(lister->profile, listing->function)->name};
    if (*commentary.unit->producer)
        listing->compiler = lister_text(lister, commentary.unit->producer);
    /* A unit with a relative directory and no source belongs to a distribution's library. The user
     * cannot rebuild that, so advice about compiler flags would be noise. */
    if (g_path_is_absolute(commentary.unit->directory) || lister_line_count(lister, kept->file))
        listing_note(lister, listing, advice(commentary.unit));
    for (unsigned i = 0; i < listing->sections->len; i++) {
        struct listing_section *section = listing_section_at(listing, i);
        for (unsigned j = 0; j < section->lines->len; j++) {
            struct listing_line *line = listing_line_at(section, j);
            add_recorded(&commentary, section, line);
            if (!line->remarks)
                continue;
            clarify_unrolling(lister, line);
            g_array_sort(line->remarks, compare_remarks);
        }
    }
    add_inlinings(lister, listing, kept);
}
