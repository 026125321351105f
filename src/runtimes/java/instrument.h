/* Decides which methods of a class are measured, defines them, and gives them probes. */
#pragma once

#include "runtimes/java/classfile/rewriter.h"

void instrument_class(struct rewriter *rewriter);
/* Lists a whole class as not measured. Of the file, only the name is needed. */
void instrument_refuse_class(const struct class_file *file, const char *reason);
