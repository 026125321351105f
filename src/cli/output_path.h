/* The pattern that -o takes, so that many processes on many hosts can each save their own file. */
#pragma once

#include <sys/types.h>

/* %p becomes `pid`, %n `number`, %h the host's name and %% a %. The caller frees the result. */
char *output_path_expand(const char *pattern, pid_t pid, unsigned number);
