/* Answers the requests of one image's agent, and follows its execs. */
#pragma once

#include "process/tracee.h"
#include "record/recording.h"

/* Runs `function` on a thread that the recording waits for. Call it with the lock held. */
void server_spawn(struct recording *recording, GThreadFunc function, void *argument);
/* Serves until the image is retired. A GThreadFunc. */
void *server_run(void *image);
void server_wake(const struct image *image);

/* Starts the agent in a tracee that has just executed a program, which the caller lets go. */
struct image *server_adopt(struct recording *recording, struct tracee *tracee, GError **error);
