/*
 * The report is web/page.html with three things put into it: the style sheets, the script's
 * modules, and the profile's data as named blocks (json.h). The script draws every page from those
 * blocks, so this side writes no markup that depends on the profile.
 *
 * The data comes in parts, which are made side by side on all processors. They go into the file in
 * the order in which a reader needs them, because the script starts while the browser is still
 * reading the file. The data of a new page is one more function in `parts`.
 */
#include "views/html/html.h"

#include "views/html/changes.h"
#include "views/html/data.h"
#include "views/html/details.h"
#include "views/html/listing.h"
#include "views/html/totals.h"
#include "views/html/waits.h"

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

typedef void part_writer(const struct html_report *report, FILE *out);

static part_writer *const parts[] = {
    html_data_write_summary, html_data_write_functions,  html_totals_write,
    html_changes_write,      html_totals_write_overview, html_data_write_contexts,
    html_waits_write,        html_details_write,         html_listings_write,
};

struct job {
    part_writer *write;
    char *text;
    size_t size;
};

static void run_job(void *data, void *report)
{
    struct job *job = data;
    FILE *out = open_memstream(&job->text, &job->size);
    if (out)
        job->write(report, out);
    if (!out || fclose(out) != 0)
        g_error("no memory for the report");
}

static void write_parts(struct html_report *report, size_t count, FILE *out)
{
    struct job jobs[G_N_ELEMENTS(parts)];
    GThreadPool *pool =
        g_thread_pool_new(run_job, report, (int)g_get_num_processors(), FALSE, NULL);
    /* The last parts take longest, so they start first. */
    for (size_t i = count; i--;) {
        jobs[i] = (struct job){.write = parts[i]};
        g_thread_pool_push(pool, &jobs[i], NULL);
    }
    g_thread_pool_free(pool, FALSE, TRUE);
    for (size_t i = 0; i < count; i++) {
        fwrite(jobs[i].text, 1, jobs[i].size, out);
        free(jobs[i].text);
    }
}

/* A template gives these blocks ids of their own. They share the listings, which are the last part.
 */
static void write_inlined_parts(const struct html_report *plain, FILE *out)
{
    const struct html_inlining *inlining = plain->options->inlining;
    struct html_options options = *plain->options;
    struct profile profile = *inlining->profile;
    options.kept = inlining->kept;
    profile.listings = plain->profile->listings;
    g_autoptr(html_report_t) report = html_report_new(&profile, &options);
    memcpy(report->listed, plain->listed, inlining->first_function * sizeof *plain->listed);
    fputs("<template id=\"inlined\">\n", out);
    write_parts(report, G_N_ELEMENTS(parts) - 1, out);
    fputs("</template>\n", out);
}

void html_write(const struct profile *profile, const struct html_options *options, FILE *out)
{
    g_autoptr(html_report_t) report = html_report_new(profile, options);
    const char *slot = strstr(web_page, page_slot);

    fwrite(web_page, 1, slot - web_page, out);
    write_style(out);
    if (options->inlining && options->inlining->first)
        fputs("<meta name=\"opens-inlined\" />\n", out);
    write_modules(out);
    write_parts(report, G_N_ELEMENTS(parts), out);
    if (options->inlining)
        write_inlined_parts(report, out);
    fputs(slot + strlen(page_slot), out);
}
