/* Reads from one native module the code, lines and names that its functions' listings need. */
#pragma once

#include "listings/module_file.h"
#include "listings/options.h"
#include "profile/listings.h"

struct listings_job {
    uint32_t function;
    uint32_t first_instruction, instruction_count; /* its measurements, in the profile */
    int64_t cpu_ns;
    bool ran;
};

/* Gives listings with no source text or remarks yet. Modules may be read side by side. */
struct listings *listings_module_read(const struct profile *profile,
                                      const struct listing_options *options, uint32_t module,
                                      struct module_file *file, const GArray *jobs);
