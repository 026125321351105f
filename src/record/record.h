/*
 * Runs a program, or attaches to one, and measures it. A recording is made of three layers:
 * state/ has what is known of the run, collect/ turns shared memory into a profile, and inject/
 * gets the agent in and out. state/run.h describes the threads and the locks.
 */
#pragma once

#include "record/state/options.h"

#define RECORD_INTERRUPTED_EARLY "interrupted before the measuring began, so nothing was saved"

typedef struct recording recording_t;

/*
 * Starts the program or attaches. From here on signals are blocked, and recording_wait handles them
 * as signals.h says. To attach it forks, and returns in the child: see inject/targets.h.
 */
struct recording *recording_start(const struct record_options *options, GError **error);
/* Returns at the program's end, or once the recording is ended. Gives wait(2)'s status, or -1. */
int recording_wait(struct recording *recording);
/* What was measured. The caller frees it. */
struct profile *recording_profile(struct recording *recording);
void recording_free(struct recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(recording_t, recording_free)

pid_t recording_pid(const struct recording *recording);
/* How many processes it attached to. */
unsigned recording_attached_count(const struct recording *recording);
/* A sentence that names their children that are not measured, or NULL. */
const char *recording_left_out(const struct recording *recording);
/* Whether a signal to calltime is ending it. A client is polled once more before that is done. */
bool recording_was_interrupted(const struct recording *recording);
/* Whether a signal that asks for an end came while calltime was still preparing a program. */
bool recording_was_interrupted_early(const struct recording *recording);
/* How long all the threads of an attached process were held; 0 for what has not happened. */
void recording_pauses(const struct recording *recording, int64_t *attach_ns, int64_t *detach_ns);
/* After the end: notes each pattern that matched nothing, and fails if --only chose nothing. */
bool recording_check_patterns(struct recording *recording, GError **error);
/* Sentences about what was not measured, for a command that makes no profile. */
const GPtrArray *recording_notes(const struct recording *recording);
/* As a shell reports a status from wait(2). */
int recording_exit_status(int status);

/* These are for a client's callbacks. The strings are the caller's to free. */

/* The name and module of a function that the agent reported from the program with this observer
 * memory. */
bool recording_describe_function(struct recording *recording, const void *observer_memory,
                                 uint32_t function, char **module, char **name);
/* Appends a struct client_open_call for each call of that program that has lasted `min_ns` and has
 * not been announced, outermost first. */
void recording_open_calls(struct recording *recording, const void *observer_memory, uint64_t min_ns,
                          GArray *calls);
/* The name and module of an address in a process, which may have ended. Stubs map to the original
 * code. */
bool recording_describe_address(struct recording *recording, pid_t pid, uint64_t address,
                                char **module, char **name, uint64_t *offset);
