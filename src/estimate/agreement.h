/*
 * Makes a finished profile agree with itself. Totals, histograms and the kernel's figures come from
 * different evidence; docs/latency.md says which is believed where they differ.
 */
#pragma once

#include "profile/profile.h"

void agreement_enforce(struct profile *profile);
