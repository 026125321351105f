#include "symbols/mini_debug.h"

#include <lzma.h>

enum {
    MAX_BYTES = 1 << 29,
    STEP_BYTES = 1 << 18
};

GByteArray *mini_debug_read(const struct binary *binary)
{
    const Elf64_Shdr *section = binary_section(binary, ".gnu_debugdata");
    lzma_stream stream = {.next_in = section ? binary_section_bytes(binary, section) : NULL};
    if (!stream.next_in)
        return NULL;
    stream.avail_in = section->sh_size;
    g_autoptr(GByteArray) image = g_byte_array_new();
    lzma_ret status = lzma_stream_decoder(&stream, MAX_BYTES, 0);
    while (status == LZMA_OK && stream.total_out < MAX_BYTES) {
        g_byte_array_set_size(image, (guint)stream.total_out + STEP_BYTES);
        stream.next_out = image->data + stream.total_out;
        stream.avail_out = STEP_BYTES;
        status = lzma_code(&stream, LZMA_FINISH);
    }
    g_byte_array_set_size(image, (guint)stream.total_out);
    lzma_end(&stream);
    return status == LZMA_STREAM_END ? g_steal_pointer(&image) : NULL;
}
