#include "symbols/lines.h"

#include <dwarf.h>
#include <libiberty/demangle.h>

#include "symbols/die.h"
#include "symbols/go_table.h"
#include "symbols/instance.h"
#include "symbols/lines_dwarf.h"

#define MAX_NESTING 1000 /* of entries: it bounds recursion in a damaged file */

/* Addresses that belong to an entry: a unit or a function. */
struct extent {
    struct lines_range range;
    Dwarf_Die die;
};

/* Addresses that belong to an inlining. */
struct span {
    struct lines_range range;
    uint32_t inlining;
};

/* What has been read of one unit. */
struct lines_table {
    struct lines_unit unit;
    Dwarf_Die die;     /* has the line table */
    Dwarf_Die entries; /* the same, or its other half in a .dwo file */
    Dwarf_Files *files;
    size_t file_count;
    struct lines_file **file_at; /* filled as they are used */
    GByteArray *checksums;
    GArray *functions; /* struct extent, once one is asked for */
    bool searched_deep;
};

struct lines {
    struct lines_dwarf *source;
    struct go_table *go; /* in place of `source`, in a Go program that has no DWARF */
    GArray *units;       /* struct extent, once .debug_aranges has failed */
    GHashTable *tables;  /* by Dwarf_CU */
    GHashTable *files;   /* by path */
    GHashTable *names;   /* demangled, by the address of the mangled name */
};

static void free_table(void *item)
{
    struct lines_table *table = item;
    g_free(table->file_at);
    g_clear_pointer(&table->checksums, g_byte_array_unref);
    g_clear_pointer(&table->functions, g_array_unref);
    g_free(table);
}

static void free_file(void *item)
{
    struct lines_file *file = item;
    g_free(file->path);
    g_free(file->md5);
    g_free(file);
}

struct lines *lines_open(struct binary *binary, GError **error)
{
    struct lines_dwarf *source = lines_dwarf_open(binary, error);
    struct go_table *go = source || (error && *error) ? NULL : go_table_open(binary);
    if (!source && !go)
        return NULL;
    struct lines *lines = g_new(struct lines, 1);
    *lines = (struct lines){
        .source = source,
        .go = go,
        .tables = g_hash_table_new_full(NULL, NULL, NULL, free_table),
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_file),
        .names = g_hash_table_new_full(NULL, NULL, NULL, free),
    };
    return lines;
}

void lines_close(struct lines *lines)
{
    g_clear_pointer(&lines->units, g_array_unref);
    g_hash_table_unref(lines->tables);
    g_hash_table_unref(lines->files);
    g_hash_table_unref(lines->names);
    lines_dwarf_close(lines->source);
    g_free(lines->go);
    g_free(lines);
}

static char *canonical_relative_path(const char *path)
{
    g_auto(GStrv) steps = g_strsplit(path, "/", -1);
    GString *result = g_string_new(".");
    for (char **step = steps; *step; step++) {
        char *last = strrchr(result->str, '/');
        if (g_str_equal(*step, "..") && last && !g_str_equal(last, "/.."))
            g_string_truncate(result, last - result->str);
        else if (**step && !g_str_equal(*step, "."))
            g_string_append_printf(result, "/%s", *step);
    }
    return g_string_free(result, FALSE);
}

char *lines_path(const char *directory, const char *name)
{
    if (g_path_is_absolute(name) || g_path_is_absolute(directory))
        return g_canonicalize_filename(name, g_path_is_absolute(name) ? "/" : directory);
    /* libdw has put the directory in front already, unless the name had one of its own. */
    g_autofree char *prefix = g_strconcat(directory, "/", NULL);
    g_autofree char *joined = g_strconcat(g_str_has_prefix(name, prefix) ? "" : prefix, name, NULL);
    return canonical_relative_path(joined);
}

static const char *text_of(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static struct lines_table *table_of(struct lines *lines, Dwarf_CU *unit)
{
    struct lines_table *table = g_hash_table_lookup(lines->tables, unit);
    if (table)
        return table;
    table = g_new0(struct lines_table, 1);
    g_hash_table_insert(lines->tables, unit, table);
    uint8_t type = 0;
    dwarf_cu_info(unit, NULL, &type, &table->die, &table->entries, NULL, NULL, NULL);
    if (type != DW_UT_skeleton || !table->entries.addr)
        table->entries = table->die;
    table->unit = (struct lines_unit){
        .name = text_of(&table->entries, DW_AT_name) ?: "",
        .directory = text_of(&table->entries, DW_AT_comp_dir) ?: ".",
        .producer = text_of(&table->entries, DW_AT_producer) ?: "",
    };
    return table;
}

static struct lines_file *intern_file(struct lines *lines, const struct lines_table *table,
                                      size_t index)
{
    const char *name = dwarf_filesrc(table->files, index, NULL, NULL);
    if (!name || g_str_equal(name, "???"))
        return NULL;
    g_autofree char *path = lines_path(table->unit.directory, name);
    struct lines_file *file = g_hash_table_lookup(lines->files, path);
    if (!file) {
        file = g_new0(struct lines_file, 1);
        file->path = g_steal_pointer(&path);
        g_hash_table_insert(lines->files, file->path, file);
    }
    if (!file->md5 && table->checksums && index < table->checksums->len / LINES_MD5_SIZE) {
        GString *text = g_string_new(NULL);
        for (size_t i = 0; i < LINES_MD5_SIZE; i++)
            g_string_append_printf(text, "%02x",
                                   table->checksums->data[index * LINES_MD5_SIZE + i]);
        file->md5 = g_string_free(text, FALSE);
    }
    return file;
}

static struct lines_file *file_at(struct lines *lines, struct lines_table *table, size_t index)
{
    if (!table->files) {
        if (dwarf_getsrcfiles(&table->die, &table->files, &table->file_count))
            return NULL;
        table->file_at = g_new0(struct lines_file *, table->file_count);
        table->checksums = lines_dwarf_checksums(&table->die);
    }
    if (index >= table->file_count)
        return NULL;
    if (!table->file_at[index])
        table->file_at[index] = intern_file(lines, table, index);
    return table->file_at[index];
}

/* A file's number counts in the unit that holds the attribute, which LTO and dwz make another. */
static struct lines_file *file_of(struct lines *lines, const struct lines_function *function,
                                  Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word index;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &index))
        return NULL;
    bool own = attribute.cu == function->table->entries.cu;
    return file_at(lines, own ? function->table : table_of(lines, attribute.cu), index);
}

static const char *symbol_of(Dwarf_Die *die)
{
    return text_of(die, DW_AT_linkage_name) ?: text_of(die, DW_AT_MIPS_linkage_name);
}

/* With its class and namespace, but without parameters. */
static const char *name_of(struct lines *lines, Dwarf_Die *die)
{
    const char *symbol = symbol_of(die);
    void *name = NULL;
    if (symbol && !g_hash_table_lookup_extended(lines->names, symbol, NULL, &name)) {
        name = cplus_demangle(symbol, DMGL_AUTO);
        g_hash_table_insert(lines->names, (void *)symbol, name);
    }
    return name ?: text_of(die, DW_AT_name) ?: "?";
}

/* Steps through an entry's ranges from a cursor of 0, without those that the linker discarded. */
static bool next_range(Dwarf_Die *die, ptrdiff_t *cursor, Dwarf_Addr *base,
                       struct lines_range *range)
{
    while ((*cursor = dwarf_ranges(die, *cursor, base, &range->start, &range->end)) > 0)
        if (range->start > 1 && range->start < range->end)
            return true;
    return false;
}

static void add_extents(GArray *extents, Dwarf_Die *die)
{
    struct extent extent = {.die = *die};
    Dwarf_Addr base;
    for (ptrdiff_t cursor = 0; next_range(die, &cursor, &base, &extent.range);)
        g_array_append_val(extents, extent);
}

static int compare_extents(const void *left, const void *right)
{
    const struct extent *a = left, *b = right;
    return (a->range.start > b->range.start) - (a->range.start < b->range.start);
}

static int compare_extent_with_address(const void *item, const void *key)
{
    const struct extent *extent = item;
    uint64_t address = *(const uint64_t *)key;
    return (extent->range.start > address) - (extent->range.end <= address);
}

static bool find_extent(GArray *extents, uint64_t address, Dwarf_Die *die)
{
    unsigned index;
    if (!g_array_binary_search(extents, &address, compare_extent_with_address, &index))
        return false;
    *die = g_array_index(extents, struct extent, index).die;
    return true;
}

static struct lines_table *table_at(struct lines *lines, uint64_t address)
{
    Dwarf *dwarf = lines->source->dwarf;
    Dwarf_Die die;
    if (dwarf_addrdie(dwarf, address, &die) && dwarf_haspc(&die, address) > 0)
        return table_of(lines, die.cu);
    /* Clang writes no .debug_aranges. */
    if (!lines->units) {
        lines->units = g_array_new(FALSE, FALSE, sizeof(struct extent));
        for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &die, NULL);)
            add_extents(lines->units, &die);
        g_array_sort(lines->units, compare_extents);
    }
    return find_extent(lines->units, address, &die) ? table_of(lines, die.cu) : NULL;
}

/* Most functions are at the top or in a namespace. Going deeper means reading the whole unit. */
static void gather_functions(GArray *functions, Dwarf_Die *parent, bool deep, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting > MAX_NESTING || dwarf_child(parent, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_subprogram)
            add_extents(functions, &die);
        if (deep || tag == DW_TAG_namespace || tag == DW_TAG_module)
            gather_functions(functions, &die, deep, nesting + 1);
    } while (!dwarf_siblingof(&die, &die));
}

static void index_functions(struct lines_table *table, bool deep)
{
    g_clear_pointer(&table->functions, g_array_unref);
    table->functions = g_array_new(FALSE, FALSE, sizeof(struct extent));
    table->searched_deep = deep;
    gather_functions(table->functions, &table->entries, deep, 0);
    g_array_sort(table->functions, compare_extents);
}

static bool find_function(struct lines_table *table, uint64_t address, Dwarf_Die *die)
{
    if (!table->functions)
        index_functions(table, false);
    if (!find_extent(table->functions, address, die) && !table->searched_deep)
        index_functions(table, true);
    return find_extent(table->functions, address, die);
}

static uint32_t add_inlining(struct lines *lines, struct lines_function *function, Dwarf_Die *die,
                             uint32_t parent)
{
    struct lines_inlining inlining = {
        .parent = parent,
        .name = name_of(lines, die),
        .call_file = file_of(lines, function, die, DW_AT_call_file),
        .call_line = die_number(die, DW_AT_call_line, 0),
        .entry = instance_is_own_part(die) ? 0 : instance_entry(die),
    };
    struct span span = {.inlining = g_array_append_val(function->inlinings, inlining)->len - 1};
    Dwarf_Addr base;
    for (ptrdiff_t cursor = 0; next_range(die, &cursor, &base, &span.range);)
        g_array_append_val(function->spans, span);
    return span.inlining;
}

static void gather_inlinings(struct lines *lines, struct lines_function *function, Dwarf_Die *scope,
                             uint32_t parent, unsigned nesting)
{
    Dwarf_Die die;
    if (nesting > MAX_NESTING || dwarf_child(scope, &die))
        return;
    do {
        int tag = dwarf_tag(&die);
        if (tag == DW_TAG_inlined_subroutine)
            gather_inlinings(lines, function, &die, add_inlining(lines, function, &die, parent),
                             nesting + 1);
        else if (tag == DW_TAG_lexical_block || tag == DW_TAG_try_block ||
                 tag == DW_TAG_catch_block)
            gather_inlinings(lines, function, &die, parent, nesting + 1);
    } while (!dwarf_siblingof(&die, &die));
}

/* GCC's link-time units have no source file, so a function's unit is that of its declaration. */
static const struct lines_unit *unit_of(struct lines *lines, struct lines_table *table,
                                        Dwarf_Die *die)
{
    Dwarf_Attribute name;
    if (g_str_equal(table->unit.name, "<artificial>") &&
        dwarf_attr_integrate(die, DW_AT_name, &name))
        return &table_of(lines, name.cu)->unit;
    return &table->unit;
}

static struct lines_function *function_new(const struct lines_unit *unit, struct lines_table *table)
{
    struct lines_function *function = g_new(struct lines_function, 1);
    *function = (struct lines_function){
        .unit = unit,
        .ranges = g_array_new(FALSE, FALSE, sizeof(struct lines_range)),
        .inlinings = g_array_new(FALSE, FALSE, sizeof(struct lines_inlining)),
        .spans = g_array_new(FALSE, FALSE, sizeof(struct span)),
        .table = table,
    };
    return function;
}

static const struct lines_file *go_file(struct lines *lines, const char *name)
{
    g_autofree char *path = name ? lines_path(".", name) : NULL;
    struct lines_file *file = path ? g_hash_table_lookup(lines->files, path) : NULL;
    if (path && !file) {
        file = g_new0(struct lines_file, 1);
        file->path = g_steal_pointer(&path);
        g_hash_table_insert(lines->files, file->path, file);
    }
    return file;
}

static struct lines_function *go_function_at(struct lines *lines, uint64_t address)
{
    static const struct lines_unit unit = {.name = "", .directory = ".", .producer = "Go"};
    struct go_function found;
    if (!go_table_function_at(lines->go, address, &found))
        return NULL;
    struct lines_function *function = function_new(&unit, NULL);
    struct go_line first = go_table_line(lines->go, &found, found.address);
    struct lines_range range = {found.address, found.address + found.size};
    function->file = go_file(lines, first.file);
    function->line = first.line;
    function->symbol = found.name;
    g_array_append_val(function->ranges, range);
    return function;
}

static GArray *go_rows(struct lines *lines, struct lines_range range, GArray *result)
{
    struct go_function function;
    for (uint64_t at = range.start;
         at < range.end && go_table_function_at(lines->go, at, &function);) {
        struct go_line place = go_table_line(lines->go, &function, at);
        struct lines_row row = {at, go_file(lines, place.file), place.line, LINES_NOT_INLINED};
        g_array_append_val(result, row);
        at = place.until;
    }
    return result;
}

struct lines_function *lines_function_at(struct lines *lines, uint64_t address)
{
    if (lines->go)
        return go_function_at(lines, address);
    struct lines_table *table = table_at(lines, address);
    if (!table)
        return NULL;
    struct lines_function *function = function_new(&table->unit, table);
    Dwarf_Die die;
    if (!find_function(table, address, &die))
        return function;
    function->unit = unit_of(lines, table, &die);
    function->file = file_of(lines, function, &die, DW_AT_decl_file);
    function->line = die_number(&die, DW_AT_decl_line, 0);
    function->symbol = symbol_of(&die) ?: text_of(&die, DW_AT_name);
    struct lines_range range;
    Dwarf_Addr base;
    for (ptrdiff_t cursor = 0; next_range(&die, &cursor, &base, &range);)
        g_array_append_val(function->ranges, range);
    gather_inlinings(lines, function, &die, LINES_NOT_INLINED, 0);
    return function;
}

void lines_function_free(struct lines_function *function)
{
    g_array_unref(function->ranges);
    g_array_unref(function->inlinings);
    g_array_unref(function->spans);
    g_free(function);
}

/* The innermost inlining of each byte. An inlining follows its parent, so it paints over it. */
static uint32_t *paint_inlinings(const struct lines_function *function, struct lines_range range)
{
    uint32_t *painted = g_new(uint32_t, range.end - range.start);
    memset(painted, 0xff, (range.end - range.start) * sizeof *painted);
    for (unsigned i = 0; i < function->spans->len; i++) {
        struct span span = g_array_index(function->spans, struct span, i);
        uint64_t end = MIN(span.range.end, range.end);
        for (uint64_t at = MAX(span.range.start, range.start); at < end; at++)
            painted[at - range.start] = span.inlining;
    }
    return painted;
}

/* The first row that is past an address. The one before it holds there. */
static size_t row_after(Dwarf_Lines *rows, size_t low, size_t high, uint64_t address)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        Dwarf_Addr start = 0;
        dwarf_lineaddr(dwarf_onesrcline(rows, middle), &start);
        if (start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct lines_row place_of(struct lines *lines, struct lines_table *table, Dwarf_Line *line)
{
    bool ended;
    int number;
    Dwarf_Files *files;
    size_t file;
    if (dwarf_lineendsequence(line, &ended) || ended || dwarf_lineno(line, &number) ||
        number <= 0 || dwarf_line_file(line, &files, &file))
        return (struct lines_row){0};
    struct lines_row place = {.file = file_at(lines, table, file)};
    place.line = place.file ? number : 0;
    return place;
}

GArray *lines_rows(struct lines *lines, const struct lines_function *function,
                   struct lines_range range)
{
    GArray *result = g_array_new(FALSE, FALSE, sizeof(struct lines_row));
    Dwarf_Lines *rows;
    size_t count;
    if (lines->go)
        return go_rows(lines, range, result);
    if (dwarf_getsrclines(&function->table->die, &rows, &count))
        return result;
    g_autofree uint32_t *painted = paint_inlinings(function, range);
    struct lines_row last = {0};
    size_t next = row_after(rows, 0, count, range.start);
    for (uint64_t at = range.start; at < range.end;) {
        Dwarf_Addr until = range.end;
        while (!dwarf_lineaddr(dwarf_onesrcline(rows, next), &until) && until <= at)
            next++;
        until = next < count ? MIN(until, range.end) : range.end;
        struct lines_row row = place_of(lines, function->table, dwarf_onesrcline(rows, next - 1));
        for (; at < until; at++) {
            row.address = at;
            row.inlining = painted[at - range.start];
            if (result->len && row.file == last.file && row.line == last.line &&
                row.inlining == last.inlining)
                continue;
            g_array_append_val(result, row);
            last = row;
        }
    }
    return result;
}
