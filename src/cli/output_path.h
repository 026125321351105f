/* The pattern that -o takes, so that many processes on many hosts can each save their own file. */
#pragma once

#include <sys/types.h>

/* Replaces %p with `pid`, %h with the host's name and %% with %. The caller frees the result. */
char *output_path_expand(const char *pattern, pid_t pid);
