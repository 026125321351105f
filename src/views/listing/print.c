#include "views/listing/print.h"

#include <inttypes.h>

#include "views/units.h"

#define MARK_WIDTH  2
#define TIME_WIDTH  9
#define SHARE_WIDTH 7
#define LINE_WIDTH  5
#define CODE_WIDTH  40 /* of an instruction that its target's name follows */
#define MAX_REMARKS 8  /* on one line of a trimmed listing */
#define MAX_COUNTS  3

/* The columns to the left of the code. */
struct margin {
    const struct listing_printer *printer;
    const struct listing *listing;
    const char *titles[MAX_COUNTS];
    int counts, count_width;
    int label_width; /* of line numbers or addresses */
};

#define say(margin, ...) terminal_printf(&(margin)->printer->terminal, __VA_ARGS__)

static int width_of(const struct margin *margin)
{
    return MARK_WIDTH + TIME_WIDTH + SHARE_WIDTH + margin->counts * (2 + margin->count_width) + 2 +
           margin->label_width + 2;
}

static void widen(struct margin *margin, int64_t count)
{
    margin->count_width = MAX(margin->count_width, (int)strlen(units_count(count).text));
}

static void print_titles(const struct margin *margin, const char *label)
{
    say(margin, TERMINAL_BOLD, "%*s%*s", MARK_WIDTH + TIME_WIDTH, "CPU", SHARE_WIDTH, "Share");
    for (int i = 0; i < margin->counts; i++)
        say(margin, TERMINAL_BOLD, "  %*s", margin->count_width, margin->titles[i]);
    say(margin, TERMINAL_BOLD, "  %*s\n", margin->label_width, label);
}

static void print_row(const struct margin *margin, bool hot, int64_t cpu_ns, int64_t whole_ns,
                      const int64_t counts[MAX_COUNTS], const char *label, const char *text)
{
    g_autoptr(GString) row = g_string_new(NULL);
    g_string_printf(row, "%*s%*s%*s", MARK_WIDTH, hot ? "##" : "", TIME_WIDTH,
                    cpu_ns > 0 ? units_time(cpu_ns).text : "", SHARE_WIDTH,
                    cpu_ns > 0 ? units_percent(units_share(cpu_ns, whole_ns)).text : "");
    for (int i = 0; i < margin->counts; i++)
        g_string_append_printf(row, "  %*s", margin->count_width,
                               counts[i] >= 0 ? units_count(counts[i]).text : "");
    g_string_append_printf(row, "  %*s  %s", margin->label_width, label, text);
    say(margin, hot ? TERMINAL_RED : TERMINAL_PLAIN, "%s", g_strchomp(row->str));
    say(margin, TERMINAL_PLAIN, "\n");
}

static void print_cut(const struct margin *margin, unsigned *count, const char *what)
{
    if (*count)
        say(margin, TERMINAL_DIM, "%*s... %s %s%s\n", width_of(margin), "",
            units_count(*count).text, what, units_plural(*count));
    *count = 0;
}

static void print_remarks(const struct margin *margin, const GArray *remarks, int indent)
{
    unsigned count = remarks ? remarks->len : 0;
    unsigned shown = margin->printer->full ? count : MIN(count, MAX_REMARKS);
    for (unsigned i = 0; i < shown; i++) {
        struct listing_remark remark = g_array_index(remarks, struct listing_remark, i);
        bool passed = remark.kind == listings_remark_kinds[LISTINGS_PASSED];
        say(margin, passed ? TERMINAL_GREEN : TERMINAL_YELLOW, "%*s^ %s: %s [%s]\n",
            width_of(margin) + indent, "", remark.kind, remark.brief, remark.pass);
    }
    count -= shown;
    print_cut(margin, &count, "more remark");
}

static void print_section(const struct margin *margin, const struct listing_section *section)
{
    const char *path = lister_path(margin->printer->lister, section->file);
    int64_t whole_ns = margin->listing->managed ? section->cpu_ns : margin->listing->cpu_ns;
    if (section->inlined)
        say(margin, TERMINAL_CYAN, "\n%s, inlined from %s\n",
            lister_short_name(margin->printer->lister, section->inlined), path);
    else
        say(margin, TERMINAL_CYAN, "\n%s\n", path);
    print_titles(margin, "Line");
    unsigned cut = 0;
    for (unsigned i = 0; i < section->lines->len; i++) {
        const struct listing_line *line = listing_line_at(section, i);
        if (i && line->text)
            cut += line->number - line[-1].number - 1;
        if (line->trimmed && !margin->printer->full) {
            cut++;
            continue;
        }
        print_cut(margin, &cut, "line");
        char number[16];
        snprintf(number, sizeof number, "%" PRIu32, line->number);
        print_row(margin, line->hot, line->cpu_ns, whole_ns, (int64_t[MAX_COUNTS]){line->executed},
                  number, line->text ?: "");
        print_remarks(margin, line->remarks, strspn(line->text ?: "", " "));
    }
    print_cut(margin, &cut, "line");
}

static void print_source(struct margin *margin)
{
    const struct listing *listing = margin->listing;
    margin->titles[0] = listing->managed ? "Calls" : "Executed";
    margin->counts = listing->managed || listing->mix->len;
    margin->count_width = strlen(margin->titles[0]);
    margin->label_width = LINE_WIDTH;
    for (unsigned i = 0; i < listing->sections->len; i++)
        for (unsigned j = 0; j < listing_section_at(listing, i)->lines->len; j++)
            widen(margin, listing_line_at(listing_section_at(listing, i), j)->executed);

    unsigned idle = 0;
    for (unsigned i = 0; i < listing->sections->len; i++) {
        if (listing_section_at(listing, i)->trimmed && !margin->printer->full)
            idle++;
        else
            print_section(margin, listing_section_at(listing, i));
    }
    if (!listing->managed && listing->sections->len && listing->samples &&
        listing->unplaced_cpu_ns > 0)
        say(margin, TERMINAL_DIM, "\n%s is in instructions that the compiler gave no line.\n",
            units_time(listing->unplaced_cpu_ns).text);
    if (idle)
        say(margin, TERMINAL_DIM, "\n--full shows %u more inlined function%s, with no time.\n",
            idle, units_plural(idle));
}

struct place {
    uint32_t file, line;
};

static void print_place(const struct margin *margin, struct place place, const char *inlined)
{
    struct lister *lister = margin->printer->lister;
    int indent = width_of(margin) - margin->label_width - 2 + (inlined ? 2 : 0);
    if (place.file == PROFILE_NONE) {
        say(margin, TERMINAL_DIM, "%*s(no line)", indent, "");
    } else {
        g_autofree char *file = g_path_get_basename(lister_path(lister, place.file));
        const char *text = lister_line(lister, place.file, place.line) ?: "";
        say(margin, TERMINAL_CYAN, "%*s%s:%" PRIu32 "%s%s", indent, "", file, place.line,
            *text ? "  " : "", text + strspn(text, " "));
    }
    if (inlined)
        say(margin, TERMINAL_DIM, "  [inlined %s]", inlined);
    say(margin, TERMINAL_PLAIN, "\n");
}

/*
 * Inlined code is printed under the function's own line that calls it. `own` is the last such line
 * that was printed, which need not be printed again.
 */
static void print_origin(const struct margin *margin, const struct listing_instruction *instruction,
                         struct place *own)
{
    struct place innermost = {instruction->file, instruction->line};
    struct place call = {instruction->call_file, instruction->call_line};
    if (instruction->inlined && call.line && (call.file != own->file || call.line != own->line))
        print_place(margin, call, NULL);
    print_place(margin, innermost, instruction->inlined_brief);
    *own = instruction->inlined ? call : innermost;
}

static void print_instruction(const struct margin *margin,
                              const struct listing_instruction *instruction)
{
    char address[24];
    snprintf(address, sizeof address, "0x%" PRIx64, instruction->address);
    const char *target = instruction->target_brief;
    g_autofree char *text =
        target ? g_strdup_printf("%-*s <%s>", CODE_WIDTH, instruction->text, target) : NULL;
    print_row(margin, instruction->hot, instruction->cpu_ns, margin->listing->cpu_ns,
              (int64_t[]){instruction->executed, instruction->taken, instruction->not_taken},
              address, text ?: instruction->text);
}

static void print_disassembly(struct margin *margin)
{
    const struct listing *listing = margin->listing;
    if (listing->managed)
        say(margin, TERMINAL_YELLOW, "  This function has no machine code; see calltime source.\n");
    if (!listing->instructions->len)
        return;
    memcpy(margin->titles, (const char *[]){"Executed", "Taken", "Not taken"},
           sizeof margin->titles);
    margin->counts = listing->mix->len ? MAX_COUNTS : 0;
    margin->count_width = strlen("Not taken");
    margin->label_width = strlen("Address");
    for (unsigned i = 0; i < listing->instructions->len; i++) {
        const struct listing_instruction *instruction = listing_instruction_at(listing, i);
        widen(margin, instruction->executed);
        margin->label_width =
            MAX(margin->label_width, 2 + ((int)g_bit_storage(instruction->address) + 3) / 4);
    }
    say(margin, TERMINAL_PLAIN, "\n");
    print_titles(margin, "Address");

    unsigned cut = 0;
    bool in_new_part = false;
    struct place own = {0};
    for (unsigned i = 0; i < listing->instructions->len; i++) {
        const struct listing_instruction *instruction = listing_instruction_at(listing, i);
        in_new_part |= instruction->starts_part;
        if (instruction->trimmed && !margin->printer->full) {
            cut++;
            continue;
        }
        bool needs_origin = cut || instruction->starts_line;
        if (cut || in_new_part)
            own.line = 0;
        print_cut(margin, &cut, "instruction");
        if (in_new_part)
            say(margin, TERMINAL_BOLD, "\nCold part\n");
        in_new_part = false;
        if (needs_origin && listing->sections->len)
            print_origin(margin, instruction, &own);
        print_instruction(margin, instruction);
    }
    print_cut(margin, &cut, "instruction");
}

static void print_fact(const struct listing_printer *printer, enum terminal_style style,
                       const char *text)
{
    terminal_printf(&printer->terminal, TERMINAL_PLAIN, "  ");
    terminal_wrap(&printer->terminal, style, 2, text);
}

static void print_totals(const struct listing_printer *printer, const struct listing *listing)
{
    g_autoptr(GString) text = g_string_new(NULL);
    g_string_printf(text, "%s of exclusive CPU time", units_time(listing->cpu_ns).text);
    if (listing->calls >= 0)
        g_string_append_printf(text, ", %s call%s", units_count(listing->calls).text,
                               units_plural(listing->calls));
    if (!listing->managed || listing->samples)
        g_string_append_printf(text, ", %s sample%s", units_count(listing->samples).text,
                               units_plural(listing->samples));
    print_fact(printer, TERMINAL_PLAIN, text->str);
    if (!listing->mix->len)
        return;
    g_string_printf(text, "%s instruction%s; branches: %s taken, %s not taken",
                    units_count(listing->executed).text, units_plural(listing->executed),
                    units_count(listing->taken).text, units_count(listing->not_taken).text);
    print_fact(printer, TERMINAL_PLAIN, text->str);
    g_string_assign(text, "Instruction mix:");
    for (unsigned i = 0; i < listing->mix->len; i++) {
        struct listing_mix mix = g_array_index(listing->mix, struct listing_mix, i);
        g_string_append_printf(text, "%s %s %s", i ? "," : "", mix.kind,
                               units_percent(units_share(mix.executed, listing->executed)).text);
    }
    print_fact(printer, TERMINAL_PLAIN, text->str);
}

static void print_heading(const struct listing_printer *printer, const struct listing *listing)
{
    const struct profile_function *function =
        profile_function_at(printer->profile, listing->function);
    g_autofree char *name = terminal_escape(function->name);
    g_autofree char *module =
        terminal_escape(profile_module_at(printer->profile, function->module)->path);
    terminal_printf(&printer->terminal, TERMINAL_BOLD, "%s", name);
    terminal_printf(&printer->terminal, TERMINAL_PLAIN, "  in %s\n", module);
    print_totals(printer, listing);
    if (listing->compiler) {
        g_autofree char *text = g_strconcat("Compiled by ", listing->compiler, NULL);
        print_fact(printer, TERMINAL_DIM, text);
    }
    for (unsigned i = 0; i < listing->notes->len; i++)
        print_fact(printer, TERMINAL_YELLOW, listing->notes->pdata[i]);
}

void listing_print(const struct listing_printer *printer, const struct listing *listing)
{
    struct margin margin = {.printer = printer, .listing = listing};
    print_heading(printer, listing);
    if (printer->form == LISTING_SOURCE)
        print_source(&margin);
    else
        print_disassembly(&margin);
}
