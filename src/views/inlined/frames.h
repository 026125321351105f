/*
 * The functions that were inlined into one function, their *host*, as a tree of frames. The copies
 * of a function that were inlined into the same frame are one frame.
 */
#pragma once

#include "views/listing/listing.h"

struct inlined_frame {
    uint32_t parent;  /* it precedes this one. PROFILE_NONE for the first, the host itself */
    const char *name; /* belongs to the listings */
    uint32_t file, line;
    int64_t samples; /* exclusive */
    int64_t calls;   /* over the whole profile; unknown unless instructions were counted */
};

typedef struct inlined_frames {
    struct listing *listing;
    GArray *frames;           /* struct inlined_frame */
    uint32_t *of_instruction; /* the frame of each instruction of the listing */
    GHashTable *callers;      /* a callee -> the innermost frame around all its call sites, + 1 */
    GHashTable *call_sites;   /* the address of the last byte of a call -> its frame + 1 */
    uint32_t indirect_caller; /* likewise for the calls through pointers, or PROFILE_NONE */
    uint32_t system_caller;   /* likewise for system calls */
} inlined_frames_t;

#define inlined_frame_at(f, i) (&g_array_index((f)->frames, struct inlined_frame, i))

/* NULL if nothing was inlined into the function. */
struct inlined_frames *inlined_frames_new(struct lister *lister, uint32_t host);
void inlined_frames_free(struct inlined_frames *frames);

/* The frame that called one of the host's callees. Without a call site, it is the innermost that is
 * certain to have made all the calls of that function. */
uint32_t inlined_frames_caller_of(const struct inlined_frames *frames,
                                  const struct profile_context *callee);
