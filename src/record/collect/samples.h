/*
 * Finds the functions that samples of the instruction pointer have hit. That must be done while the
 * mappings are still those of the moment of the sample, so before any module is dropped.
 */
#pragma once

#include "record/collect/collection.h"

void samples_collect(struct collection *collection);
void samples_collect_thread(struct collection *collection, struct thread_record *thread);
