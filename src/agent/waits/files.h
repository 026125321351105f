/*
 * Labels for descriptors and paths. The agent asks the kernel itself, since a file may be closed
 * again long before the recorder could look. It asks only after a wait, and once for a descriptor.
 */
#pragma once

#include "agent/agent.h"

/* These return a label, or 0. */
uint32_t files_label_descriptor(struct thread *thread, int descriptor, uint64_t wait_ns);
/* The kernel must have read `path` already, which shows that it can be read. */
uint32_t files_label_path(struct thread *thread, int directory, const char *path, uint64_t wait_ns);

/* Before a descriptor is closed. Returns the label that it had, or 0. */
uint32_t files_forget(const struct thread *thread, uint32_t descriptor);
void files_forget_all(const struct thread *thread);
/* A client's port differs with each connection, so its socket goes by the server's address. */
void files_note_accepted(const struct thread *thread, int descriptor);
