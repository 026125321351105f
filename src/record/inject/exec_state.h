/* Putting the agent into a program, and reading its segment safely. */
#pragma once

#include "process/tracee.h"
#include "record/recording.h"

/* Maps a segment and the agent into the tracee's process, which is left able to run system calls.
 */
struct image *image_inject(struct recording *recording, struct tracee *tracee, GError **error);
/* Adds it to the recording, with the lock held. Returns its first process, which has no mappings.
 */
struct process_record *image_register(struct image *image, pid_t pid);
void image_free(struct image *image);

const struct agent_header *image_agent_header(void);
uint64_t image_agent_size(void);

static inline bool image_is_in_agent(const struct image *image, uint64_t address)
{
    return address - image->agent_address < image_agent_size();
}

/* Makes the tracee start the agent when it is let go. */
bool image_start_thread(const struct image *image, struct tracee *tracee, struct start start);

/* What a pointer in the segment refers to here. NULL, and the image damaged, if it is not valid. */
void *image_at(struct image *image, const void *pointer, size_t size);
#define image_follow(image, pointer)                                                               \
    ((__typeof__(pointer))image_at(image, pointer, sizeof *(pointer)))
void *image_at_offset(struct image *image, uint64_t offset, size_t size);

static inline void *image_region(const struct image *image)
{
    return (char *)image->segment + image->settings.blocks_end;
}

/* Reads a field once. */
#define image_read(field) __atomic_load_n(&(field), __ATOMIC_ACQUIRE)

/* Whether a thread id, which came from the segment, is really one of this image's. */
bool image_owns(const struct image *image, const GArray *regions);
