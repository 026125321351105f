#include "runtimes/java/classfile/bytes.h"

#include <stdlib.h>

struct span read_span(struct reader *reader, size_t size)
{
    if (size > reader->rest.size) {
        reader->failed = true;
        reader->rest.size = size = 0;
    }
    struct span span = {reader->rest.data, size};
    if (size > 0)
        reader->rest = (struct span){span.data + size, reader->rest.size - size};
    return span;
}

static uint32_t read_number(struct reader *reader, unsigned width)
{
    struct span span = read_span(reader, width);
    uint32_t value = 0;
    for (size_t i = 0; i < span.size; i++)
        value = value << 8 | span.data[i];
    return value;
}

uint8_t read_u1(struct reader *reader)
{
    return read_number(reader, 1);
}

uint16_t read_u2(struct reader *reader)
{
    return read_number(reader, 2);
}

uint32_t read_u4(struct reader *reader)
{
    return read_number(reader, 4);
}

static bool extend(struct writer *writer, size_t size)
{
    if (writer->failed)
        return false;
    if (writer->size + size > writer->capacity) {
        size_t capacity = 2 * (writer->size + size) + 64;
        uint8_t *data = realloc(writer->data, capacity);
        if (!data) {
            writer->failed = true;
            return false;
        }
        writer->data = data;
        writer->capacity = capacity;
    }
    writer->size += size;
    return true;
}

void write_span(struct writer *writer, struct span span)
{
    if (span.size > 0 && extend(writer, span.size))
        memcpy(writer->data + writer->size - span.size, span.data, span.size);
}

void write_text(struct writer *writer, const char *text)
{
    write_span(writer, span_of(text));
}

void write_over(struct writer *writer, size_t offset, unsigned width, uint32_t value)
{
    if (writer->failed)
        return;
    for (unsigned i = width; i-- > 0; value >>= 8)
        writer->data[offset + i] = value;
}

static void write_number(struct writer *writer, unsigned width, uint32_t value)
{
    if (extend(writer, width))
        write_over(writer, writer->size - width, width, value);
}

void write_u1(struct writer *writer, uint8_t value)
{
    write_number(writer, 1, value);
}

void write_u2(struct writer *writer, uint16_t value)
{
    write_number(writer, 2, value);
}

void write_u4(struct writer *writer, uint32_t value)
{
    write_number(writer, 4, value);
}
