#include "views/html/listing.h"

#include "views/html/json.h"
#include "views/listing/build.h"

struct html_listings {
    struct lister *lister;
    FILE *out;
    bool *written; /* for each file */
};

static json_t *remarks_json(const GArray *remarks)
{
    if (!remarks)
        return json_null();
    json_t *list = json_array();
    for (guint i = 0; i < remarks->len; i++) {
        const struct listing_remark *remark = &g_array_index(remarks, struct listing_remark, i);
        json_array_append_new(list, json_pack("{ss ss? ss sb}", "kind", remark->kind, "pass",
                                              remark->pass, "text", remark->brief, "inlined",
                                              remark->inlined));
    }
    return list;
}

static json_t *notes_json(const struct listing *listing)
{
    json_t *notes = json_array();
    for (guint i = 0; i < listing->notes->len; i++)
        json_array_append_new(notes, json_string(listing->notes->pdata[i]));
    return notes;
}

static json_t *lines_json(const struct listing_section *section)
{
    json_t *list = json_object();
    for (guint i = 0; i < section->lines->len; i++) {
        const struct listing_line *line = listing_line_at(section, i);
        html_append(list, "number", json_integer(line->number));
        html_append(list, "address", json_integer(line->address));
        html_append(list, "cpu_ns", html_number(line->cpu_ns));
        html_append(list, "executed", html_number(line->executed));
        html_append(list, "function", html_index(line->function));
        html_append(list, "remarks", remarks_json(line->remarks));
        html_append(list, "hot", json_boolean(line->hot));
        html_append(list, "trimmed", json_boolean(line->trimmed));
    }
    return list;
}

/* For Ruby, Python and Java, the listing of a function's whole file. */
static void add_whole_file(json_t *block, struct lister *lister, const struct listing *listing)
{
    g_autoptr(listing_t) whole =
        listing->managed ? listing_new_whole(lister, listing->function) : NULL;
    json_object_set_new(block, "lines",
                        whole ? lines_json(listing_section_at(whole, 0)) : json_object());
    json_object_set_new(block, "notes", whole ? notes_json(whole) : json_array());
}

static json_t *refer_to_file(struct html_listings *listings, const struct listing *listing,
                             uint32_t file)
{
    if (file == PROFILE_NONE || listings->written[file])
        return html_index(file);
    listings->written[file] = true;

    struct lister *lister = listings->lister;
    json_t *text = json_array();
    for (uint32_t line = 1, count = lister_line_count(lister, file); line <= count; line++)
        json_array_append_new(text, json_string(lister_line(lister, file, line) ?: ""));
    json_t *block = json_pack("{ss so}", "path", lister_path(lister, file), "text", text);
    add_whole_file(block, lister, listing);
    html_write_block(listings->out, block, "file-%u", file);
    return html_index(file);
}

static json_t *sections_json(struct html_listings *listings, const struct listing *listing)
{
    json_t *list = json_array();
    for (guint i = 0; i < listing->sections->len; i++) {
        const struct listing_section *section = listing_section_at(listing, i);
        json_t *object = json_object();
        json_object_set_new(object, "file", refer_to_file(listings, listing, section->file));
        json_object_set_new(object, "inlined",
                            html_text(lister_short_name(listings->lister, section->inlined)));
        json_object_set_new(object, "trimmed", json_boolean(section->trimmed));
        json_object_set_new(object, "cpu_ns", html_number(section->cpu_ns));
        json_object_set_new(object, "lines", lines_json(section));
        json_array_append_new(list, object);
    }
    return list;
}

/* A row for each run of instructions that come from one line. */
static json_t *origins_json(struct html_listings *listings, const struct listing *listing)
{
    json_t *list = json_object();
    for (guint i = 0, last = 0; i < listing->instructions->len; i++) {
        const struct listing_instruction *instruction = listing_instruction_at(listing, i);
        if (!instruction->starts_line)
            continue;
        html_append(list, "after", json_integer(i - last));
        html_append(list, "file", refer_to_file(listings, listing, instruction->file));
        html_append(list, "line", json_integer(instruction->line));
        html_append(list, "inlined",
                    instruction->inlined ? json_string(instruction->inlined_brief) : json_null());
        html_append(list, "call_file", refer_to_file(listings, listing, instruction->call_file));
        html_append(list, "call_line", json_integer(instruction->call_line));
        last = i;
    }
    return list;
}

/* Addresses and the targets of jumps are relative, since small numbers repeat and compress well. */
static json_t *instructions_json(const struct listing *listing)
{
    json_t *list = json_object();
    uint64_t last = 0;
    for (guint i = 0; i < listing->instructions->len; i++) {
        const struct listing_instruction *instruction = listing_instruction_at(listing, i);
        bool jumps = instruction->jumps_to != PROFILE_NONE;
        html_append(list, "step", json_integer((int64_t)(instruction->address - last)));
        html_append(list, "jump",
                    jumps ? json_integer((int64_t)instruction->jumps_to - i) : json_null());
        html_append(list, "target_name", html_text(jumps ? NULL : instruction->target_brief));
        html_append(list, "target_function",
                    html_index(jumps ? PROFILE_NONE : instruction->target_function));
#define APPEND(field, convert) html_append(list, #field, convert(instruction->field))
        APPEND(text, json_string);
        APPEND(cpu_ns, html_number);
        APPEND(executed, html_number);
        APPEND(taken, html_number);
        APPEND(starts_part, json_boolean);
        APPEND(hot, json_boolean);
        APPEND(trimmed, json_boolean);
#undef APPEND
        last = instruction->address;
    }
    return list;
}

static json_t *mix_json(const struct listing *listing)
{
    json_t *list = json_array();
    for (guint i = 0; i < listing->mix->len; i++) {
        const struct listing_mix *part = &g_array_index(listing->mix, struct listing_mix, i);
        json_array_append_new(list, json_pack("{ss so}", "kind", part->kind, "executed",
                                              html_number(part->executed)));
    }
    return list;
}

static json_t *listing_json(struct html_listings *listings, uint32_t function)
{
    g_autoptr(listing_t) listing = listing_new(listings->lister, function);
    json_t *object = json_object();
    json_object_set_new(object, "managed", json_boolean(listing->managed));
    json_object_set_new(object, "cpu_ns", html_number(listing->cpu_ns));
    json_object_set_new(object, "samples", html_number(listing->samples));
    json_object_set_new(object, "executed", html_number(listing->executed));
    json_object_set_new(object, "compiler", html_text(listing->compiler));
    json_object_set_new(object, "notes", notes_json(listing));
    json_object_set_new(object, "mix", mix_json(listing));
    json_object_set_new(object, "sections", sections_json(listings, listing));
    json_object_set_new(object, "origins", origins_json(listings, listing));
    json_object_set_new(object, "instructions", instructions_json(listing));
    return object;
}

void html_listings_write(const struct html_report *report, FILE *out)
{
    const struct profile *profile = report->profile;
    g_autoptr(lister_t) lister = lister_new(profile);
    g_autofree bool *written = g_new0(bool, lister->listings->files->len);
    struct html_listings listings = {lister, out, written};
    uint32_t count = html_report_catalog(report)->functions->len;
    for (uint32_t first = 0; first < count; first += HTML_FUNCTIONS_PER_BLOCK) {
        json_t *block = json_array();
        for (uint32_t i = first; i < MIN(count, first + HTML_FUNCTIONS_PER_BLOCK); i++) {
            bool listed = i < profile->functions->len && report->listed[i];
            json_array_append_new(block, listed ? listing_json(&listings, i) : json_null());
        }
        html_write_block(out, block, "listings-%u", first / HTML_FUNCTIONS_PER_BLOCK);
    }
}
