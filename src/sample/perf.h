/*
 * Samples with perf_event_open, which does not stop the thread but is often forbidden. A source
 * covers the threads and the descendants that a process starts later. Kernel time is sampled where
 * the kernel allows it: see `coverage`.
 */
#pragma once

#include "sample/source.h"

/* Both return NULL if the kernel refuses. */

/* Covers a process from its next exec. Do not set the rate before that. */
struct sample_source *perf_open_at_exec(pid_t pid, const struct sample_options *options);
/* Covers a running process from now on. It takes up to three descriptors for each pair of a thread
 * and a processor, or one if the rate is fixed. */
struct sample_source *perf_open_running(pid_t pid, const struct sample_options *options);
/* Adds another running process to a source. */
bool perf_add_running(struct sample_source *source, pid_t pid);
