/*
 * Counts the JDK's intrinsics at their call sites.
 *
 * The JIT may replace a method that is annotated @IntrinsicCandidate with code of its own, and
 * probes inside it would vanish. So the probes go around each instruction that calls it. That needs
 * the instruction to say which method will run, so a method that a subclass can override is left
 * out.
 *
 * A caller is often loaded before the class that it calls. The annotations are therefore read from
 * the JDK's own image of its modules, through the library that the JVM reads it with.
 */
#pragma once

#include "runtimes/java/classfile/class_file.h"

/* Gives an intrinsic its id, or 0 if it is not wanted. It is called once for each in a measurement.
 */
typedef uint32_t intrinsic_namer(const struct class_file *file, const struct class_method *method);

void intrinsics_begin(intrinsic_namer *namer);
void intrinsics_end(void);

/* Whether the JIT may replace the method. */
bool intrinsics_include(const struct class_file *file, const struct class_method *method);
/* Whether the method is an intrinsic that its callers count. */
bool intrinsics_counted_by_callers(const struct class_file *file,
                                   const struct class_method *method);
/* Whether it is a native intrinsic that takes a few instructions, and runs no Java code. */
bool intrinsics_is_native_leaf(const struct class_file *file, const struct class_method *method);
/* For each constant of the class, the id of the intrinsic that it refers to, or 0. Returns NULL if
 * there is none. The caller frees the array. */
uint32_t *intrinsics_find_references(const struct class_file *file);
