/* Decides which methods of a class are measured, defines them, and gives them probes. */
#pragma once

#include "runtimes/java/classfile/rewriter.h"

void instrument_begin(void);
void instrument_end(void);

/* Returns whether any method got probes, or will get a thunk. */
bool instrument_class(struct rewriter *rewriter);
/* Gives the class only the probes of the intrinsics that it calls. */
void instrument_callees_only(struct rewriter *rewriter);
/* Gives the class only what it keeps between measurements: the delegation, if it is a loader. */
void instrument_delegation_only(struct rewriter *rewriter);

/* These need no code. Whether the filters choose any method of the class, or any intrinsic that its
 * constants refer to; and whether it has the method that gets the delegation. */
bool instrument_wants_class(const struct class_file *file);
bool instrument_is_loader(const struct class_file *file);
/* Lists a whole class as not measured. Of the file, only the name is needed. */
void instrument_refuse_class(const struct class_file *file, const char *reason);
