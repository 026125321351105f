/* The processes and threads of an image: noticing them, and noticing their end. Needs the lock. */
#pragma once

#include "record/recording.h"

struct process_record *members_add_first_process(struct image *image, pid_t pid);
/* Takes up the threads that the agent has announced. */
void members_discover(struct image *image);
bool members_has_died(const struct process_record *process);
/* Keeps the agent's calibration, so that later images need none. */
void members_learn_costs(struct image *image);
/* Reads the CPU clocks of all the process's threads from outside, just before they vanish. */
void members_read_cpu_clocks(struct process_record *process);

/* Harvests what has ended, and retires the images of which nothing is left. */
void members_tend(struct recording *recording);
/* Ends all that still runs, as of now, and harvests it. Its memory is left as it is. */
void members_end_all(struct recording *recording);
