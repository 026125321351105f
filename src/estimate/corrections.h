/* Corrects the results' CPU times with the samples of the instruction pointer. Once, at the end. */
#pragma once

#include "record/collect/results.h"

void corrections_apply(struct results *results);
