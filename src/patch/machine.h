/* What a processor's folder provides, beside plan_link. */
#pragma once

#include "patch/tables.h"

/* Fills in a draft. A module that cannot be patched gets a refusal, so this never fails. */
void machine_plan(struct binary *binary, const struct plan_options *options, struct draft *draft);
/* 0 if the bytes are no instruction. */
size_t machine_instruction_size(const uint8_t *bytes, size_t available);
/* Whether a sample at an offset in the stubs is of the program's time. `previous` may be NULL. */
bool machine_is_programs_time(const struct origin *origin, const struct origin *previous,
                              uint64_t offset);
