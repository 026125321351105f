/* Matches a program's descriptions against what each provider offers, and enables the matches. */
#pragma once

#include "d/consumer/bytecode.h"
#include "record/client.h"

struct d_probe {
    uint32_t id;
    uint32_t first_epid;
    char *names[PART_COUNT];
};

/* A site that the command fires itself. */
struct d_timer {
    uint32_t site;
    uint64_t due_ns;
};

struct d_probes {
    const struct d_program *program;
    pid_t target;
    GArray *patterns; /* one for each description */
    GPtrArray *by_id; /* struct d_probe; NULL for an id that is not in use */
    GHashTable *by_name;
    uint32_t next_epid;

    /* The sites that need no program. Every image's catalog begins with a copy. */
    GByteArray *catalog;
    uint32_t begin, end, error;
    uint32_t profiles[SCRIPT_PROFILE_LIMIT];
    GArray *timers; /* struct d_timer */
};

/* Enables the probes of the providers dtrace and profile. Refuses or skips a kernel's providers. */
struct d_probes *d_probes_new(struct d_program *program, GError **error);
void d_probes_free(struct d_probes *probes);
void d_probes_set_target(struct d_probes *probes, pid_t target);

void d_probes_add_image(struct d_probes *probes, struct d_image *image);
void d_probes_add_notes(struct d_probes *probes, struct d_image *image,
                        const struct client_module *module, GArray *placed);
void d_probes_add_functions(struct d_probes *probes, struct d_image *image,
                            const struct client_module *module, uint8_t *uses);

/* NULL for site 0, or for an id that is not known. */
const struct script_site *d_probes_site(const struct d_probes *probes, uint32_t site);
const struct d_probe *d_probes_find(const struct d_probes *probes, uint32_t id);

/* Sets an error for the first description that has matched nothing. */
bool d_probes_all_matched(const struct d_probes *probes, GError **error);
/* Whether a description could only match in a process, and there is none. */
bool d_probes_lack_process(const struct d_probes *probes);
size_t d_probes_matched(const struct d_probes *probes, const struct d_source *source);
/* The process that a description such as pid123:::entry names, or 0. */
pid_t d_probes_named_process(const struct d_probes *probes);
