/* Empties the workspaces of every image: records go to the output, samples to the aggregations. */
#pragma once

#include "d/consumer/output.h"

struct d_consumer {
    struct d_output output;
    GPtrArray *images; /* struct d_image, which it owns */
    /* The program has ended or been told to stop: a workspace that stays borrowed is read anyway.
     */
    bool is_final;

    struct d_image *firing;  /* the image whose firing in the command is being read, or NULL */
    uint64_t command_cursor; /* how far its samples are merged, in words */
    bool has_gathered;       /* for the firing whose records are being read */
    uint64_t drops[DROP_KINDS], damaged;
    uint64_t record[SCRIPT_RECORD_WORDS], sample[SCRIPT_SAMPLE_WORDS + SCRIPT_KEY_WORDS];
};

struct d_consumer *d_consumer_new(struct d_program *program, const struct d_probes *probes,
                                  FILE *file);
void d_consumer_free(struct d_consumer *consumer);

/* Reads the records that are there, and the tables of samples that are filling up. */
void d_consumer_poll(struct d_consumer *consumer);
void d_consumer_gather_all(struct d_consumer *consumer);
/* Fires one of the command's own sites, and reads what that gives. */
void d_consumer_fire(struct d_consumer *consumer, struct d_image *image, uint32_t site);
/* Reports what has been lost since the last call. */
void d_consumer_report_drops(struct d_consumer *consumer);
