/*
 * A file that replaces another whole, or not at all. It is written as a draft beside its
 * destination, synced, and renamed. What cannot be replaced is written in place: a device, a pipe,
 * or a name for an open descriptor, such as /dev/stdout.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

enum {
    OUTPUT_FILE_PRIVATE = 0600
};

typedef struct output_file {
    FILE *stream;
    char *name;   /* as the user gave it */
    char *target; /* with links followed */
    char *draft;  /* what `stream` writes until it is renamed, or NULL */
} output_file_t;

/*
 * A NULL path is standard output. A new file gets `mode`, less the umask, and is never more
 * readable than the one that it replaces.
 */
struct output_file *output_file_open(const char *path, mode_t mode, GError **error);
/* Reports any write that failed, and otherwise puts the file in place. */
bool output_file_commit(struct output_file *file, GError **error);
/* Removes the draft of a file that was not committed. */
void output_file_free(struct output_file *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(output_file_t, output_file_free)

/* For the handler of a signal that ends the process: removes the draft that is being written. */
void output_file_remove_draft(void);

/* Whether a path leads to an open descriptor, whose file belongs to whoever opened it. */
bool output_file_is_descriptor(const char *path);
/* Opens a stream that adds to what the path has, for output that is read as it comes. */
FILE *output_file_append(const char *path);
