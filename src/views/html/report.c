#include "views/html/report.h"

#include "profile/listings.h"
#include "profile/metrics.h"
#include "profile/ownership.h"
#include "profile/scope.h"

/*
 * A byte of machine code takes about two and a half in the report, and a compiler runs ten
 * megabytes of it. A function with this share of the CPU time always has its listing. The others
 * have theirs until the code adds up to the budget, which is more than all the code that most
 * programs run.
 */
#define ALWAYS_LISTED_SHARE 0.005
#define CODE_BUDGET         (600 << 10)

struct candidate {
    uint32_t function;
    size_t size;
    int64_t cpu_ns;
    bool measured; /* it has samples or counts, so its listing shows more than the code */
};

/* Those that have most to show for their size come first. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    if (a->measured != b->measured)
        return b->measured - a->measured;
    double a_density = (double)a->cpu_ns / (double)(a->size + 1);
    double b_density = (double)b->cpu_ns / (double)(b->size + 1);
    return (a_density < b_density) - (a_density > b_density);
}

static size_t code_size(const struct listings_function *kept)
{
    size_t size = 0;
    for (guint i = 0; kept && i < kept->parts->len; i++)
        size += g_bytes_get_size(listings_part_at(kept, i)->bytes);
    return size;
}

static bool *choose_listed(const struct profile *profile)
{
    guint count = profile->functions->len;
    g_autofree struct candidate *all = g_new0(struct candidate, count + 1);
    int64_t total_ns = 0;
    for (guint i = 0; i < count; i++) {
        all[i].function = i;
        all[i].size = code_size(listings_find_function(profile->listings, i));
    }
    for (guint i = 0; i < profile->contexts->len; i++) {
        const struct profile_context *context = profile_context_at(profile, i);
        all[context->function].cpu_ns += metrics_time_of(context).cpu_ns;
        total_ns += metrics_time_of(context).cpu_ns;
    }
    for (guint i = 0; i < profile->instructions->len; i++)
        all[profile_instruction_at(profile, i)->function].measured = true;
    qsort(all, count, sizeof *all, compare_candidates);

    bool *listed = g_new0(bool, count + 1);
    size_t used = 0;
    for (guint i = 0; i < count; i++) {
        if (all[i].size && used + all[i].size > CODE_BUDGET &&
            (double)all[i].cpu_ns <= ALWAYS_LISTED_SHARE * (double)total_ns)
            continue;
        listed[all[i].function] = true;
        used += all[i].size;
    }
    return listed;
}

static bool divides_what_ran(const struct profile *profile, const bool *kept)
{
    bool seen[2] = {false, false};
    for (guint i = 0; i < profile->contexts->len; i++)
        seen[kept[profile_context_at(profile, i)->function]] = true;
    return seen[false] && seen[true];
}

struct html_report *html_report_new(const struct profile *profile,
                                    const struct html_options *options)
{
    struct html_report *report = g_new0(struct html_report, 1);
    report->profile = profile;
    report->options = options;
    report->kept = options->kept ? g_memdup2(options->kept, profile->functions->len * sizeof(bool))
                                 : ownership_of_functions(profile);
    if (divides_what_ran(profile, report->kept))
        report->narrow = scope_narrow(profile, report->kept);
    report->listed = choose_listed(profile);
    report->idle = idle_find(profile);
    return report;
}

void html_report_free(struct html_report *report)
{
    g_clear_pointer(&report->narrow, profile_free);
    g_free(report->kept);
    g_free(report->listed);
    idle_free(report->idle);
    g_free(report);
}
