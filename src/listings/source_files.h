/* Reads source files, and keeps those that are read before they are needed (see read_ahead.h). */
#pragma once

#include <glib.h>
#include <sys/stat.h>

struct source_text {
    GBytes *bytes; /* NULL if the file could not be read */
    char sha256[65];
};

/* One thread at a time may use it. */
struct source_files *source_files_new(void);
void source_files_free(struct source_files *files);
/* Keeps the text of a file, unless it is no ordinary one or much is kept already. */
void source_files_keep(struct source_files *files, const char *path);

/* The text of an ordinary file that has this status now, from `files` if it is there unchanged.
 * They may be NULL. The caller owns the bytes. On failure errno says why. */
struct source_text source_files_read(const struct source_files *files, const char *path,
                                     const struct stat *status);
