/* The options of the commands that run a program or attach to one. */
#pragma once

#include "record/record.h"

extern struct record_options record_options;

/* -p, --only, --skip, --duration, and those of the runtimes. */
extern const GOptionEntry record_target_entries[];

/* Completes record_options from the operands. */
bool record_options_finish(int argc, char **argv, GError **error);
/* Starts the recording, and says so if it attached. */
struct recording *record_options_start(GError **error);
/* Waits for the end. Returns calltime's exit status. */
int record_options_wait(struct recording *recording);

/* The exit status that goes with an error. */
int record_options_status(const GError *error);
/* For G_OPTION_ARG_CALLBACK: a positive time, in seconds unless it ends in ns, us, ms, s, m or h.
 */
bool record_options_parse_seconds(const char *option, const char *text, double *seconds,
                                  GError **error);
