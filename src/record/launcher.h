/*
 * A version manager's shim, or a script such as mvn, runs a shell and dozens of small programs
 * before it becomes Ruby, Java or Python. Their rows would bury the program's methods, so they are
 * left out.
 */
#pragma once

#include "record/recording.h"

/* For each new image, before it is registered. Needs the lock. */
void launcher_notice_image(const struct image *image, pid_t pid);
