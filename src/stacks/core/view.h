/*
 * A process's memory as one sample sees it. The top of the stack comes from the sample's copy. All
 * else is read from the process as it is now, a block at a time, and kept until the next sample.
 * Nothing that is read can be trusted.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    VIEW_BLOCK_BYTES = 1024,
    VIEW_BLOCKS = 64
};

/* What is known of the stack beyond the copy. */
enum view_rest {
    VIEW_UNCHECKED, /* the copy is so recent that the rest is as it was, unless it shows otherwise
                     */
    VIEW_STILL,
    VIEW_MOVED
};

struct view {
    pid_t tid;
    uint64_t sp;
    const uint8_t *stack;
    size_t stack_bytes;
    enum view_rest rest;
    uint64_t addresses[VIEW_BLOCKS];
    uint8_t blocks[VIEW_BLOCKS][VIEW_BLOCK_BYTES];
};

/* There need be no copy. */
void view_begin(struct view *view, pid_t tid, uint64_t sp, const uint8_t *stack, size_t stack_bytes,
                enum view_rest rest);
bool view_read(struct view *view, uint64_t address, void *bytes, size_t size);
/* An unsigned number of up to 8 bytes. These give 0 if it cannot be read. */
uint64_t view_number(struct view *view, uint64_t address, size_t size);
uint64_t view_word(struct view *view, uint64_t address);
/* Text of a given length, or up to a NUL, cut at a few thousand characters. Characters of 2 or 4
 * bytes, and those of 1 unless `width` is 0, are converted to UTF-8. Returns NULL on failure. */
char *view_text(struct view *view, uint64_t address, uint64_t length, unsigned width);
char *view_string(struct view *view, uint64_t address);
/* A word of the thread's stack. It fails beyond the copy if the thread has since returned that far.
 */
bool view_stack_word(struct view *view, uint64_t address, uint64_t *word);
