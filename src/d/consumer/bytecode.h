/* The command's view of one region: that of a program that was executed, or its own if none is. */
#pragma once

#include "d/compiler/program.h"
#include "d/consumer/values.h"

struct d_image {
    const struct d_program *program;
    struct d_origin origin;
    uint8_t *region;
    struct script_state *state;
    const char *runtime;      /* or NULL */
    size_t catalog_size;      /* in use */
    GHashTable *speculations; /* the consumer's: identifier -> GArray of words */
};

/* Writes the program into a zeroed region. */
struct d_image *d_image_new(const struct d_program *program, void *region, pid_t pid, pid_t target,
                            const char *runtime);
void d_image_free(struct d_image *image);

/* Copies the global variables, and the command's thread-local ones. */
void d_image_inherit(struct d_image *image, const struct d_image *from);
/* Runs a site's clauses in the command. Both sites are private copies; `error_site` may be NULL. */
void d_image_fire(struct d_image *image, const struct script_site *site,
                  const struct script_site *error_site);

static inline struct script_workspace *d_image_workspace(const struct d_image *image, size_t index)
{
    return script_workspace_at(d_program_head(image->program), image->region, index);
}

/* How many workspaces may hold anything. */
size_t d_image_workspace_count(const struct d_image *image);
