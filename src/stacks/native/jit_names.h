/*
 * The names that a JIT compiler gives its code for perf: lines of "start size name" in
 * /tmp/perf-PID.map, or the records of a jitdump file, which the process maps to announce it.
 */
#pragma once

#include <sys/types.h>

#include "stacks/core/functions.h"

struct jit_names *jit_names_new(pid_t pid, struct function_table *functions);
void jit_names_free(struct jit_names *names);
/* Is told each executable mapping's path, and keeps that of a jitdump file. */
void jit_names_notice_mapping(struct jit_names *names, const char *path);
/* The files may have grown, so the next search reads on. */
void jit_names_expire(struct jit_names *names);
/* NULL if the address has no name. */
const struct stack_function *jit_names_find(struct jit_names *names, uint64_t address);
