/*
 * A recording is short-lived and touches most of its memory only once, so a good part of the wait
 * at its end is page faults. These trade a little memory for fewer of them.
 */
#pragma once

/* Makes malloc grow in large steps, and keep what is freed. Call it before any thread starts. */
void heap_keep_memory(void);
/* Asks for huge pages. Call it once the program has started, since the size of calltime at the fork
 * counts towards the program's peak memory. */
void heap_use_huge_pages(void);
/* Has even the largest arrays use the heap. By the end of a recording, that has much room whose
 * pages are in place already. */
void heap_reuse_for_all(void);
/* Returns an object that is never to be freed, since the process's exit does that much faster. */
void *heap_leave_to_exit(void *object);
