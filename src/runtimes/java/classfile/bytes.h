/*
 * Big-endian reading and writing. Both sides remember a failure and carry on harmlessly, so a
 * caller checks once, at the end.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct span {
    const uint8_t *data;
    size_t size;
};

/* For printf's "%.*s". */
#define SPAN_FORMAT(span) (int)(span).size, (const char *)(span).data

static inline struct span span_of(const char *text)
{
    return (struct span){(const uint8_t *)text, strlen(text)};
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool span_is(struct span span, const char *text)
{
    return span_equal(span, span_of(text));
}

struct reader {
    struct span rest;
    bool failed; /* it was asked for more than it had, and now gives zeros and empty spans */
};

struct span read_span(struct reader *reader, size_t size);
uint8_t read_u1(struct reader *reader);
uint16_t read_u2(struct reader *reader);
uint32_t read_u4(struct reader *reader);

struct writer {
    uint8_t *data; /* the owner frees it */
    size_t size;
    size_t capacity;
    bool failed; /* memory ran out */
};

void write_span(struct writer *writer, struct span span);
void write_text(struct writer *writer, const char *text);
void write_u1(struct writer *writer, uint8_t value);
void write_u2(struct writer *writer, uint16_t value);
void write_u4(struct writer *writer, uint32_t value);
/* Replaces the `width` bytes already written at `offset`. */
void write_over(struct writer *writer, size_t offset, unsigned width, uint32_t value);

static inline struct span written(const struct writer *writer)
{
    return (struct span){writer->data, writer->size};
}
