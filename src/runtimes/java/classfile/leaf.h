/*
 * A *leaf* is a short method that runs no other and cannot wait: it has no call, loop, allocation
 * or lock, and touches no class that it might have to initialize. Nothing can happen under it, so
 * it needs no frame, and one probe at its start counts it.
 */
#pragma once

#include "runtimes/java/classfile/class_file.h"

bool leaf_is(const struct class_file *file, const struct class_method *method);
