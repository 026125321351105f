/* Corrects CPU times with the samples of the instruction pointer, once, at the end. */
#pragma once

#include "profile/profile.h"

struct function_samples {
    int64_t samples, own_samples; /* in its instructions, and in what calltime added to it */
    bool has_code;                /* it is native, so a sample can hit it */
    bool estimated;               /* its time rests on samples; a correction may set this */
};

/* `contexts` holds struct profile_context, whose functions index `functions`. Returns the cost that
 * was taken out. */
double corrections_apply(GArray *contexts, struct function_samples *functions, guint count,
                         bool counted_instructions);
