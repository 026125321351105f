/* Another process's memory, with no descriptor to keep. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* Returns how many of the first bytes could be read. The process need not be stopped. */
size_t peek_some(pid_t tid, uint64_t address, void *bytes, size_t size);
bool peek(pid_t tid, uint64_t address, void *bytes, size_t size);
/* 0 if it cannot be read. */
uint64_t peek_word(pid_t tid, uint64_t address);
/* Writes only where the process itself may write. */
bool poke(pid_t tid, uint64_t address, const void *bytes, size_t size);
/* Writes code too, in a thread that the caller has stopped. */
bool poke_code(pid_t tid, uint64_t address, const void *bytes, size_t size);
