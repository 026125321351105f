/*
 * The report is web/page.html with three things put into it: the style sheets, the script's
 * modules, and the profile's data as named blocks (json.h). The script draws every page from those
 * blocks, so this side writes no markup that depends on the profile.
 *
 * Blocks are written in the order in which a reader needs them, because the script starts while the
 * browser is still reading the file.
 */
#include "views/html/html.h"

#include "views/html/data.h"
#include "views/html/details.h"
#include "views/html/listing.h"

#include <string.h>

#define ASSET(symbol, name) extern const char(symbol)[];
#include "views/web_assets.inc"
#undef ASSET

static const struct asset {
    const char *name, *text;
} assets[] = {
#define ASSET(symbol, name) {name, symbol},
#include "views/web_assets.inc"
#undef ASSET
};

extern const char web_page[];
static const char page_slot[] = "<!-- style, modules and data -->";

static void write_style(FILE *out)
{
    fputs("<style>\n", out);
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++) {
        if (g_str_has_suffix(assets[i].name, ".css"))
            fputs(assets[i].text, out);
    }
    fputs("</style>\n", out);
}

/* An import map of data: URLs keeps the modules apart in one file, with no bundler. */
static void write_modules(FILE *out)
{
    const char *separator = "";
    fputs("<script type=\"importmap\">{\"imports\": {", out);
    for (size_t i = 0; i < G_N_ELEMENTS(assets); i++) {
        if (!g_str_has_suffix(assets[i].name, ".js"))
            continue;
        const char *text = assets[i].text;
        g_autofree char *encoded = g_base64_encode((const guchar *)text, strlen(text));
        fprintf(out, "%s\n\"#%s\": \"data:text/javascript;base64,%s\"", separator, assets[i].name,
                encoded);
        separator = ",";
    }
    fputs("\n}}</script>\n", out);
    /* With `async` the page appears while the browser is still reading the later blocks. */
    fputs("<script type=\"module\" async>import \"#main.js\";</script>\n", out);
}

static void write_details(const struct profile *profile, FILE *out)
{
    g_autoptr(html_details_t) details = html_details_new(profile);
    g_autoptr(html_listings_t) listings = html_listings_new(profile, out);
    uint32_t count = profile->functions->len;
    for (uint32_t first = 0; first < count; first += HTML_FUNCTIONS_PER_BLOCK) {
        json_t *block = json_array();
        for (uint32_t i = first; i < MIN(count, first + HTML_FUNCTIONS_PER_BLOCK); i++) {
            json_t *function = html_details_of(details, i);
            json_object_set_new(function, "listing", html_listing_of(listings, i));
            json_array_append_new(block, function);
        }
        html_write_block(out, block, "details-%u", first / HTML_FUNCTIONS_PER_BLOCK);
    }
}

void html_write(const struct profile *profile, FILE *out)
{
    g_autoptr(metrics_t) metrics = metrics_new(profile, METRICS_BY_FUNCTION, NULL);
    const char *slot = strstr(web_page, page_slot);

    fwrite(web_page, 1, slot - web_page, out);
    write_style(out);
    write_modules(out);
    html_write_block(out, html_data_summary(profile, metrics), "summary");
    html_write_block(out, html_data_functions(profile, metrics), "functions");
    html_write_block(out, html_data_contexts(profile), "contexts");
    write_details(profile, out);
    fputs(slot + strlen(page_slot), out);
}
