#include "process/segment_reader.h"

void *segment_at_offset(struct segment_reader *reader, uint64_t offset, size_t size)
{
    if (offset >= sizeof *reader->segment && offset % 16 == 0 && offset <= reader->settings->size &&
        size <= reader->settings->size - offset)
        return (char *)reader->segment + offset;
    reader->damaged = true;
    return NULL;
}

void *segment_at(struct segment_reader *reader, const void *pointer, size_t size)
{
    return pointer ? segment_at_offset(reader, (uint64_t)pointer - reader->address, size) : NULL;
}
