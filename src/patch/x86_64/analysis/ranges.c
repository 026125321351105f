/* Divides a module's code by what its sections, symbols and unwind tables say. */
#include "patch/x86_64/analysis/code.h"
#include "symbols/pointers.h"

#define MAX_CODE_SIZE (1u << 30)
#define SPARE_SIZE    8

static bool holds_code(const Elf64_Phdr *segment)
{
    return segment->p_type == PT_LOAD && (segment->p_flags & (PF_X | PF_W)) == PF_X &&
           segment->p_filesz && segment->p_vaddr + segment->p_filesz > segment->p_vaddr;
}

struct span {
    uint64_t start, end;
};

static void include(struct span *span, uint64_t start, uint64_t size)
{
    span->start = MIN(span->start, start);
    span->end = MAX(span->end, start + size);
}

/* Some linkers put read-only data in the code's segment, which the sections then tell apart. */
static struct span find_span(const struct binary *binary, size_t *spare)
{
    struct span span = {UINT64_MAX, 0}, by_sections = span;
    size_t count;
    const Elf64_Phdr *segments = binary_segments(binary, &count);
    for (size_t i = 0; i < count; i++)
        if (holds_code(&segments[i]))
            include(&span, segments[i].p_vaddr, segments[i].p_filesz);
    /* The last page is mapped to its end, which gives room to a function that ends the code. */
    binary_bytes_from(binary, span.end - 1, spare);
    *spare = CLAMP(*spare, 1, SPARE_SIZE) - 1;

    const Elf64_Shdr *sections = binary_sections(binary, &count);
    for (size_t i = 0; i < count; i++)
        if (sections[i].sh_flags & SHF_EXECINSTR)
            include(&by_sections, sections[i].sh_addr, sections[i].sh_size);
    if (by_sections.start >= by_sections.end || by_sections.start < span.start ||
        by_sections.end > span.end)
        return span;
    *spare = by_sections.end == span.end ? *spare : 0;
    return by_sections;
}

static bool load_bytes(struct code *code)
{
    size_t spare, count;
    struct span span = find_span(code->binary, &spare);
    if (span.start >= span.end || span.end - span.start > MAX_CODE_SIZE)
        return false;
    code->base = span.start;
    code->size = span.end - span.start + spare;
    code->bytes = g_malloc0(code->size + CODE_SLACK);
    code->cells = g_new0(struct cell, code->size + CODE_SLACK);
    code->names_scratch = g_new0(bool, code->size + CODE_SLACK);
    for (uint32_t at = code->size - spare; at < code->size; at++)
        code_mark(code, at, MARK_PADDING);
    const Elf64_Phdr *segments = binary_segments(code->binary, &count);
    for (size_t i = 0; i < count; i++) {
        uint64_t start = MAX(span.start, segments[i].p_vaddr);
        uint64_t end = MIN(span.end, segments[i].p_vaddr + segments[i].p_filesz);
        const uint8_t *bytes = start < end ? binary_bytes(code->binary, start, end - start) : NULL;
        if (bytes && holds_code(&segments[i]))
            memcpy(code->bytes + (start - span.start), bytes, end - start);
    }
    return true;
}

static struct code_range new_range(uint32_t start, uint32_t end, enum range_source source)
{
    return (struct code_range){.start = start,
                               .end = end,
                               .source = source,
                               .unwind_index = NONE,
                               .function = NONE,
                               .next_part = NONE};
}

static void add_range(GArray *ranges, uint32_t start, uint32_t end, enum range_source source)
{
    struct code_range range = new_range(start, end, source);
    if (start < end)
        g_array_append_val(ranges, range);
}

static void add_area(const struct code *code, GArray *areas, uint64_t address, uint64_t size)
{
    uint32_t start = code_place(code, address);
    if (start != NONE)
        add_range(areas, start, start + MIN(size, code->size - start), RANGE_GAP);
}

/* The stretches that may hold functions. */
static GArray *read_areas(const struct code *code)
{
    GArray *areas = g_array_new(FALSE, FALSE, sizeof(struct code_range));
    size_t count;
    const Elf64_Shdr *sections = binary_sections(code->binary, &count);
    for (size_t i = 0; i < count; i++) {
        const char *name = binary_section_name(code->binary, &sections[i]);
        if ((sections[i].sh_flags & SHF_EXECINSTR) && !g_str_has_prefix(name, ".plt") &&
            !g_str_equal(name, ".iplt"))
            add_area(code, areas, sections[i].sh_addr, sections[i].sh_size);
    }
    if (!areas->len) {
        const Elf64_Phdr *segments = binary_segments(code->binary, &count);
        for (size_t i = 0; i < count; i++)
            if (holds_code(&segments[i]))
                add_area(code, areas, segments[i].p_vaddr, segments[i].p_filesz);
    }
    g_array_sort(areas, tables_compare);
    return areas;
}

/* A range for each function symbol and each FDE, sorted. They may overlap. */
static GArray *read_claims(struct code *code)
{
    GArray *claims = g_array_new(FALSE, FALSE, sizeof(struct code_range));
    for (size_t i = 0; i < code->symbols->symbols->len; i++) {
        const struct symbol *symbol = &g_array_index(code->symbols->symbols, struct symbol, i);
        uint32_t start = code_place(code, symbol->address);
        struct code_range claim = new_range(start, start + symbol->size, RANGE_BOUNDED);
        claim.symbol = symbol;
        if (symbol->kind <= SYMBOL_FUNCTION)
            g_array_append_val(claims, claim);
    }
    g_autoptr(GArray) entries = unwind_ranges(code->binary, code->landing_pads);
    for (size_t i = 0; i < entries->len; i++) {
        const struct unwind_range *entry = &g_array_index(entries, struct unwind_range, i);
        uint32_t start = code_place(code, entry->address);
        if (start == NONE)
            continue;
        struct code_range claim =
            new_range(start, start + MIN(entry->size, code->size - start), RANGE_BOUNDED);
        claim.unwind_index = i;
        claim.unwind_start = entry->start;
        g_array_append_val(claims, claim);
    }
    g_array_sort(claims, tables_compare);
    return claims;
}

/* Joins the claims that start at one place. An FDE within a symbol is no function of its own. */
static void merge_claims(GArray *claims)
{
    struct code_range *all = (struct code_range *)claims->data;
    size_t kept = 0;
    uint32_t symbol_end = 0;
    for (size_t i = 0; i < claims->len; i++) {
        struct code_range claim = all[i], *last = kept ? &all[kept - 1] : NULL;
        if (last && last->start == claim.start) {
            last->end = MAX(last->end, claim.end);
            last->unwind_index = claim.unwind_index;
            last->unwind_start = claim.unwind_start;
        } else if (claim.symbol || claim.start >= symbol_end) {
            if (last && last->end > claim.start) {
                claim.end = MAX(claim.end, last->end);
                last->end = claim.start;
            }
            all[kept++] = claim;
        }
        if (claim.symbol)
            symbol_end = MAX(symbol_end, claim.start + claim.symbol->size);
    }
    g_array_set_size(claims, kept);
}

/* Appends the ranges of one area, taking claims from `*next` on. */
static void fill_area(struct code *code, struct code_range area, const GArray *claims, size_t *next)
{
    const struct code_range *all = (const struct code_range *)claims->data;
    uint32_t at = area.start;
    for (; *next < claims->len && all[*next].start < area.end; ++*next) {
        struct code_range range = all[*next];
        if (range.start < at)
            continue;
        if (range.end == range.start) {
            range.source = RANGE_OPEN;
            range.end = *next + 1 < claims->len ? all[*next + 1].start : area.end;
        }
        if (!range.symbol)
            range.symbol = symbol_table_at(code->symbols, code->base + range.start);
        range.named_cold = range.symbol && symbol_cold_parent_length(range.symbol->name);
        add_range(code->ranges, at, range.start, RANGE_GAP);
        at = range.end = MIN(range.end, area.end);
        g_array_append_val(code->ranges, range);
    }
    add_range(code->ranges, at, area.end, RANGE_GAP);
}

/* The linker aligns each section, and nothing uses the bytes that this skips. */
static void mark_alignment(struct code *code)
{
    size_t count;
    const Elf64_Shdr *sections = binary_sections(code->binary, &count);
    for (size_t i = 1; i < count; i++) {
        uint32_t start = code_place(code, sections[i - 1].sh_addr + sections[i - 1].sh_size);
        uint32_t end = code_place(code, sections[i].sh_addr);
        if (!(sections[i - 1].sh_flags & sections[i].sh_flags & SHF_EXECINSTR) || end == NONE ||
            end - start >= MIN(sections[i].sh_addralign, SHORT_REACH))
            continue;
        for (uint32_t at = start; at < end && !code->bytes[at]; at++)
            code_mark(code, at, MARK_PADDING);
    }
}

static void index_ranges(struct code *code)
{
    code->range_index = g_renew(uint32_t, code->range_index, code->size / INDEX_STRIDE + 1);
    uint32_t index = 0;
    for (uint32_t at = 0; at < code->size; at += INDEX_STRIDE) {
        while (code_range(code, index)->end <= at)
            index++;
        code->range_index[at / INDEX_STRIDE] = index;
    }
}

bool ranges_read(struct code *code)
{
    if (!load_bytes(code))
        return false;
    code->symbols = symbol_table_read(code->binary, code->base, code->base + code->size);
    code->pointers = pointers_read(code->binary, code->base, code->base + code->size);
    g_autoptr(GArray) areas = read_areas(code);
    g_autoptr(GArray) claims = read_claims(code);
    merge_claims(claims);
    uint32_t at = 0;
    size_t next_claim = 0;
    for (size_t i = 0; i < areas->len; i++) {
        struct code_range area = g_array_index(areas, struct code_range, i);
        if (area.start < at)
            continue;
        add_range(code->ranges, at, area.start, RANGE_FOREIGN);
        fill_area(code, area, claims, &next_claim);
        at = area.end;
    }
    add_range(code->ranges, at, code->size, RANGE_FOREIGN);
    mark_alignment(code);
    index_ranges(code);
    return true;
}

void ranges_split(struct code *code, GArray *places)
{
    if (!places->len)
        return;
    g_array_sort(places, tables_compare);
    const uint32_t *place = (const uint32_t *)places->data, *end = place + places->len;
    GArray *ranges = g_array_sized_new(FALSE, FALSE, sizeof(struct code_range), code->ranges->len);
    FOR_EACH_RANGE(range, code)
    {
        struct code_range rest = *range;
        for (; place < end && *place < rest.end; place++) {
            if (rest.source != RANGE_GAP && (rest.source != RANGE_OPEN || *place == rest.start))
                continue;
            if (*place > rest.start) {
                g_array_append_val(ranges, rest);
                g_array_index(ranges, struct code_range, ranges->len - 1).end = *place;
            }
            rest = new_range(*place, rest.end, RANGE_OPEN);
            rest.attention = range->attention;
            rest.symbol = symbol_table_at(code->symbols, code->base + *place);
            rest.unexplored = true;
        }
        g_array_append_val(ranges, rest);
    }
    g_array_unref(code->ranges);
    code->ranges = ranges;
    index_ranges(code);
    g_array_set_size(places, 0);
}

struct code_range *ranges_find(const struct code *code, uint32_t at)
{
    at = MIN(at, code->size - 1);
    struct code_range *range = code_range(code, code->range_index[at / INDEX_STRIDE]);
    while (range->end <= at)
        range++;
    return range;
}

struct function *ranges_function(const struct code *code, uint32_t at)
{
    return at == NONE ? NULL : code_function(code, ranges_find(code, at)->function);
}
