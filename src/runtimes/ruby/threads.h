/* Tells the agent each thread's name and where its frames are. One that has no name keeps the
 * system's. */
#pragma once

#include "runtimes/ruby/api.h"

void ruby_threads_describe(ruby_value thread);
/* Those of the calling Ractor. */
void ruby_threads_describe_all(void);
