/*
 * A function that calls no other has its hooks written inline, and an untimed call of it needs no
 * frame: half the instructions and jumps of the shared hooks. segment/hooks.h has the convention.
 * Inline hooks for the other functions are slower than the shared ones, since they crowd the
 * caches.
 */
#pragma once

#include "patch/x86_64/code.h"

/* Sets is_leaf. A call that is not thought to return does not count: if it does, it is only slow.
 */
void leaves_find(struct code *code);

/* Returns the offset at which control comes in, which is not the first. */
uint32_t leaves_enter(struct draft *draft, uint32_t function);
void leaves_return(struct draft *draft);
/* Completes the entry that comes in at `bytes`. */
void leaves_link(uint8_t *bytes, const uint32_t *function_ids);
