/*
 * Counts the JDK's intrinsics at their call sites.
 *
 * The JIT may replace a method that is annotated @IntrinsicCandidate with code of its own, and
 * probes inside it would vanish. So the probes go around each instruction that calls it. That needs
 * the instruction to say which method will run. Where a subclass can override it, the probe asks
 * (vtables.h).
 *
 * A caller is often loaded before the class that it calls. The annotations are therefore read from
 * the JDK's own image of its modules, through the library that the JVM reads it with.
 */
#pragma once

#include "runtimes/java/classfile/probe_call.h"

/* Gives an intrinsic its id, or 0 if it is not wanted. A measurement calls it once for each. */
typedef struct callee intrinsic_namer(const struct class_file *file,
                                      const struct class_method *method);

void intrinsics_begin(intrinsic_namer *namer);
void intrinsics_end(void);

/* Whether the JIT may replace the method. */
bool intrinsics_include(const struct class_file *file, const struct class_method *method);
/* Whether the method is an intrinsic that its callers count. */
bool intrinsics_counted_by_callers(const struct class_file *file,
                                   const struct class_method *method);
/* Whether it is a native intrinsic that takes a few instructions, and runs no Java code. */
bool intrinsics_is_native_leaf(const struct class_file *file, const struct class_method *method);
/* For a constructor of StringBuilder or StringBuffer, the class's toString; otherwise NULL. The JIT
 * replaces that only together with the constructor, and only with no probe between them. */
const struct class_method *intrinsics_replaced_with(const struct class_file *file,
                                                    const struct class_method *method);
/* For each constant of the class, the intrinsic that it refers to. Returns NULL if there is none.
 * The caller frees the array. */
struct callee *intrinsics_find_references(const struct class_file *file);
