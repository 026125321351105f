/* Between the providers, which offer probes, and the descriptions, which take them up. */
#pragma once

#include "d/consumer/probes.h"

/* A description, as it is matched. */
struct d_pattern {
    const struct d_description *description;
    char *parts[PART_COUNT]; /* with $target replaced */
    size_t matched;
    bool is_skipped;
};

/* A probe that a provider offers. */
struct d_offer {
    const char *names[PART_COUNT];
    uint32_t id; /* if it has a fixed one */
    bool is_executable;
    bool needs_exact_provider;
    bool is_tentative;  /* enable it, but do not count it as a match */
    const char *symbol; /* another name of the function, or NULL */
    uint64_t address, period_ns;
    const struct script_operand *operands;
    unsigned operand_count;
};

static inline struct d_pattern *d_pattern_at(const struct d_probes *probes, guint index)
{
    return &g_array_index(probes->patterns, struct d_pattern, index);
}

/* Looks at the provider and the module only. */
bool d_pattern_matches_module(const struct d_pattern *pattern, const struct d_offer *offer);
/* A function's name of NULL matches any. */
bool d_offer_is_wanted(const struct d_probes *probes, const struct d_offer *offer);
/* Adds a site to the image's catalog. Returns 0 if no description matches. */
uint32_t d_offer_enable(struct d_probes *probes, struct d_image *image,
                        const struct d_offer *offer);
