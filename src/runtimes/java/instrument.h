/* Decides which methods of a class are measured, defines them, and gives them probes. */
#pragma once

#include "runtimes/java/classfile/rewriter.h"

/* Returns whether any method got probes, or will get a thunk. */
bool instrument_class(struct rewriter *rewriter);
/* Whether the filters choose any method of the class. It needs no code. */
bool instrument_wants_class(const struct class_file *file);
/* Lists a whole class as not measured. Of the file, only the name is needed. */
void instrument_refuse_class(const struct class_file *file, const char *reason);
