/* Makes a copy of a class in which chosen methods call probes. See layout.h for where. */
#pragma once

#include "runtimes/java/classfile/layout.h"

struct rewriter {
    const struct class_file *file;
    struct probe_constants constants;
    struct writer class; /* the copy, complete up to `copied` in the original */
    const uint8_t *copied;
    struct writer draft; /* the body of one new Code attribute */
    bool changed;
};

void rewriter_begin(struct rewriter *rewriter, const struct class_file *file);
void rewriter_release(struct rewriter *rewriter);

/* Drafts a version of the method with these probes. Returns NULL, or why there can be none. */
const char *rewriter_draft(struct rewriter *rewriter, const struct class_method *method,
                           struct probe_plan plan);
/* Puts the draft in the copy. Methods must be taken in the file's order. */
void rewriter_accept(struct rewriter *rewriter, const struct class_method *method);
/* The new class, valid until the release; or an empty span if the original is to be used. */
struct span rewriter_finish(struct rewriter *rewriter);
