/*
 * calltime's own descriptors. Those that only save time are given up when they run short, so that
 * a low `ulimit -n` never costs the measuring of a process.
 */
#pragma once

#include <stdbool.h>

/* Raises the limit as far as it goes. A program that has been started keeps the old one. */
void descriptors_allow_more(void);
/* Whether a descriptor that has just been opened may be kept for long. */
bool descriptors_may_keep(int fd);
