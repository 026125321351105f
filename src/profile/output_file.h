/* A file that replaces another whole, or not at all. A device or a pipe is written in place. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct output_file {
    FILE *stream;
    char *name;   /* as the user gave it */
    char *target; /* with links followed */
    char *draft;  /* what `stream` writes until it is renamed, or NULL */
} output_file_t;

/* A NULL path is standard output. */
struct output_file *output_file_open(const char *path, GError **error);
/* Reports any write that failed, and otherwise puts the file in place. */
bool output_file_commit(struct output_file *file, GError **error);
/* Removes the draft of a file that was not committed. */
void output_file_free(struct output_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(output_file_t, output_file_free)
