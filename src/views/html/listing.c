#include "views/html/listing.h"

#include "views/listing/build.h"

struct html_listings {
    struct lister *lister;
    FILE *out;
    bool *written; /* for each file */
};

struct html_listings *html_listings_new(const struct profile *profile, FILE *out)
{
    struct html_listings *listings = g_new0(struct html_listings, 1);
    listings->lister = lister_new(profile);
    listings->out = out;
    listings->written = g_new0(bool, profile->listings ? profile->listings->files->len : 0);
    return listings;
}

void html_listings_free(struct html_listings *listings)
{
    lister_free(listings->lister);
    g_free(listings->written);
    g_free(listings);
}

static json_t *remarks_json(const GArray *remarks)
{
    if (!remarks)
        return json_null();
    json_t *list = json_array();
    for (guint i = 0; i < remarks->len; i++) {
        const struct listing_remark *remark = &g_array_index(remarks, struct listing_remark, i);
        json_array_append_new(list, json_pack("{ss ss? ss}", "kind", remark->kind, "pass",
                                              remark->pass, "text", remark->text));
    }
    return list;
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
    }
    return list;
}

static json_t *whole_file_json(struct lister *lister, const struct listing *listing)
{
    if (!listing->managed)
        return json_object();
    g_autoptr(listing_t) whole = listing_new_whole(lister, listing->function);
    return lines_json(listing_section_at(whole, 0));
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
    json_t *block = json_pack("{ss so so}", "path", lister_path(lister, file), "text", text,
                              "lines", whole_file_json(lister, listing));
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
        json_object_set_new(object, "inlined", html_text(section->inlined));
        json_object_set_new(object, "cpu_ns", html_number(section->cpu_ns));
        json_object_set_new(object, "lines", lines_json(section));
        json_array_append_new(list, object);
    }
    return list;
}

static json_t *instructions_json(struct html_listings *listings, const struct listing *listing)
{
    json_t *list = json_object();
    for (guint i = 0; i < listing->instructions->len; i++) {
        const struct listing_instruction *instruction = listing_instruction_at(listing, i);
#define APPEND(field, convert) html_append(list, #field, convert(instruction->field))
        APPEND(address, json_integer);
        APPEND(text, json_string);
        APPEND(target, json_integer);
        APPEND(target_name, html_text);
        APPEND(target_function, html_index);
        APPEND(line, json_integer);
        APPEND(inlined, html_text);
        APPEND(cpu_ns, html_number);
        APPEND(executed, html_number);
        APPEND(taken, html_number);
        APPEND(not_taken, html_number);
        APPEND(starts_part, json_boolean);
        APPEND(starts_line, json_boolean);
        APPEND(hot, json_boolean);
        APPEND(trimmed, json_boolean);
#undef APPEND
        html_append(list, "file", refer_to_file(listings, listing, instruction->file));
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

json_t *html_listing_of(struct html_listings *listings, uint32_t function)
{
    g_autoptr(listing_t) listing = listing_new(listings->lister, function);
    json_t *notes = json_array();
    for (guint i = 0; i < listing->notes->len; i++)
        json_array_append_new(notes, json_string(listing->notes->pdata[i]));

    json_t *object = json_object();
    json_object_set_new(object, "managed", json_boolean(listing->managed));
    json_object_set_new(object, "cpu_ns", html_number(listing->cpu_ns));
    json_object_set_new(object, "samples", html_number(listing->samples));
    json_object_set_new(object, "executed", html_number(listing->executed));
    json_object_set_new(object, "compiler", html_text(listing->compiler));
    json_object_set_new(object, "notes", notes);
    json_object_set_new(object, "mix", mix_json(listing));
    json_object_set_new(object, "sections", sections_json(listings, listing));
    json_object_set_new(object, "instructions", instructions_json(listings, listing));
    return object;
}
