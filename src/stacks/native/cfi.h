/*
 * The rule for unwinding one instruction's frame, from .eh_frame. libdw takes microseconds to work
 * out a rule, so it is turned into a small struct that the caller keeps, and applied in
 * nanoseconds.
 */
#pragma once

#include <elfutils/libdw.h>

#include "stacks/core/cursor.h"

/* NULL if the tables do not cover the address. It is freed with g_free. */
struct cfi_rule *cfi_rule_at(Dwarf_CFI *tables, uint64_t address);
/* Whether the frame is found through the frame pointer. */
bool cfi_rule_needs_fp(const struct cfi_rule *rule);
/* Whether it is the frame that a signal handler returns to. */
bool cfi_rule_is_signal(const struct cfi_rule *rule);
enum step cfi_rule_apply(const struct cfi_rule *rule, struct cursor *cursor);
