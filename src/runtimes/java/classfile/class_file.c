#include "runtimes/java/classfile/class_file.h"

#include <stdlib.h>

#define CLASS_MAGIC          0xcafebabe
#define MAX_ANNOTATION_DEPTH 32

/* A reader of what follows the constant's tag. It is empty if there is no such constant. */
static struct reader constant(const struct class_file *file, uint16_t index, enum constant_tag tag)
{
    uint32_t offset = index < file->constant_count ? file->constant_offsets[index] : 0;
    if (offset == 0 || file->whole.data[offset] != tag)
        return (struct reader){.rest = {file->whole.data, 0}};
    return (struct reader){.rest = {file->whole.data + offset + 1, file->whole.size - offset - 1}};
}

static struct span read_text(const struct class_file *file, struct reader *reader)
{
    struct reader text = constant(file, read_u2(reader), CONSTANT_UTF8);
    return read_span(&text, read_u2(&text));
}

static struct span read_class_name(const struct class_file *file, struct reader *reader)
{
    struct reader class = constant(file, read_u2(reader), CONSTANT_CLASS);
    return read_text(file, &class);
}

struct method_reference class_file_method_reference(const struct class_file *file, uint16_t index)
{
    struct reader method = constant(file, index, CONSTANT_METHOD);
    if (method.rest.size == 0)
        method = constant(file, index, CONSTANT_INTERFACE_METHOD);
    struct span class_name = read_class_name(file, &method);
    struct reader name_and_type = constant(file, read_u2(&method), CONSTANT_NAME_AND_TYPE);
    struct span name = read_text(file, &name_and_type);
    return (struct method_reference){class_name, name, read_text(file, &name_and_type)};
}

struct span class_file_field_class(const struct class_file *file, uint16_t index)
{
    struct reader field = constant(file, index, CONSTANT_FIELD);
    return read_class_name(file, &field);
}

enum constant_tag class_file_constant_tag(const struct class_file *file, uint16_t index)
{
    uint32_t offset = index < file->constant_count ? file->constant_offsets[index] : 0;
    return offset ? file->whole.data[offset] : 0;
}

struct class_attribute class_file_read_attribute(const struct class_file *file,
                                                 struct reader *reader)
{
    struct reader ahead = *reader;
    struct class_attribute attribute = {.name_index = read_u2(&ahead)};
    attribute.name = read_text(file, reader);
    attribute.body = read_span(reader, read_u4(reader));
    return attribute;
}

/* Reads a list of attributes, and returns the body of the one with this name, or an empty span. */
static struct span find_attribute(const struct class_file *file, struct reader *reader,
                                  const char *name)
{
    struct span found = {0};
    for (unsigned count = read_u2(reader); count > 0 && !reader->failed; count--) {
        struct class_attribute attribute = class_file_read_attribute(file, reader);
        if (span_is(attribute.name, name))
            found = attribute.body;
    }
    return found;
}

static bool parse_constants(struct class_file *file, struct reader *reader)
{
    static const uint8_t sizes[UINT8_MAX + 1] = {
        [CONSTANT_INTEGER] = 4,
        [CONSTANT_FLOAT] = 4,
        [CONSTANT_LONG] = 8,
        [CONSTANT_DOUBLE] = 8,
        [CONSTANT_CLASS] = 2,
        [CONSTANT_STRING] = 2,
        [CONSTANT_FIELD] = 4,
        [CONSTANT_METHOD] = 4,
        [CONSTANT_INTERFACE_METHOD] = 4,
        [CONSTANT_NAME_AND_TYPE] = 4,
        [CONSTANT_METHOD_HANDLE] = 3,
        [CONSTANT_METHOD_TYPE] = 2,
        [CONSTANT_DYNAMIC] = 4,
        [CONSTANT_INVOKE_DYNAMIC] = 4,
        [CONSTANT_MODULE] = 2,
        [CONSTANT_PACKAGE] = 2,
    };
    file->constant_count = read_u2(reader);
    file->constant_offsets = calloc(file->constant_count + 1, sizeof *file->constant_offsets);
    if (!file->constant_offsets)
        return false;
    file->constants = reader->rest;
    for (unsigned index = 1; index < file->constant_count; index++) {
        file->constant_offsets[index] = reader->rest.data - file->whole.data;
        uint8_t tag = read_u1(reader);
        if (tag != CONSTANT_UTF8 && sizes[tag] == 0)
            return false;
        read_span(reader, tag == CONSTANT_UTF8 ? read_u2(reader) : sizes[tag]);
        if (tag == CONSTANT_LONG || tag == CONSTANT_DOUBLE)
            index++;
    }
    file->constants.size -= reader->rest.size;
    return !reader->failed;
}

/* Skips a counted list of values. Those of an annotation are named, and those of an array are not.
 */
static void skip_annotation_values(struct reader *reader, bool named, unsigned depth)
{
    if (depth > MAX_ANNOTATION_DEPTH)
        reader->failed = true;
    for (unsigned count = read_u2(reader); count > 0 && !reader->failed; count--) {
        read_span(reader, named ? 2 : 0);
        uint8_t tag = read_u1(reader);
        if (tag != '[')
            read_span(reader, tag == 'e' ? 4 : 2);
        if (tag == '[' || tag == '@')
            skip_annotation_values(reader, tag == '@', depth + 1);
    }
}

static bool is_annotated(const struct class_file *file, struct span annotations, const char *type)
{
    struct reader reader = {.rest = annotations};
    for (unsigned count = read_u2(&reader); count > 0 && !reader.failed; count--) {
        if (span_is(read_text(file, &reader), type))
            return true;
        skip_annotation_values(&reader, true, 0);
    }
    return false;
}

static uint32_t first_line(const struct class_file *file, const struct method_code *code)
{
    struct reader attributes = {.rest = code->attributes};
    struct reader table = {.rest = find_attribute(file, &attributes, "LineNumberTable")};
    for (unsigned count = read_u2(&table); count > 0 && !table.failed; count--) {
        uint16_t offset = read_u2(&table);
        uint16_t line = read_u2(&table);
        if (offset == 0)
            return line;
    }
    return 0;
}

static bool parse_code(struct method_code *code, struct span body)
{
    struct reader reader = {.rest = body};
    code->whole = body;
    code->max_stack = read_u2(&reader);
    code->max_locals = read_u2(&reader);
    code->instructions = read_span(&reader, read_u4(&reader));
    code->handlers = read_span(&reader, 8 * read_u2(&reader));
    code->attributes = reader.rest;
    return !reader.failed;
}

static bool parse_method(const struct class_file *file, struct reader *reader,
                         struct class_method *method)
{
    method->access = read_u2(reader);
    method->name = read_text(file, reader);
    method->descriptor = read_text(file, reader);

    struct reader attributes = *reader;
    method->intrinsic =
        is_annotated(file, find_attribute(file, &attributes, "RuntimeVisibleAnnotations"),
                     "Ljdk/internal/vm/annotation/IntrinsicCandidate;");
    struct span code = find_attribute(file, reader, "Code");
    if (code.size > 0 && !parse_code(&method->code, code))
        return false;
    method->line = first_line(file, &method->code);
    return !reader->failed;
}

bool class_file_parse(struct class_file *file, struct span bytes)
{
    *file = (struct class_file){.whole = bytes};
    struct reader reader = {.rest = bytes};
    if (read_u4(&reader) != CLASS_MAGIC)
        return false;
    read_u2(&reader); /* minor version */
    file->major_version = read_u2(&reader);
    if (!parse_constants(file, &reader))
        return false;
    file->access = read_u2(&reader);
    file->name = read_class_name(file, &reader);
    file->super_index = read_u2(&(struct reader){.rest = reader.rest});
    file->super_name = read_class_name(file, &reader);
    read_span(&reader, 2 * read_u2(&reader)); /* interfaces */
    for (unsigned fields = read_u2(&reader); fields > 0 && !reader.failed; fields--) {
        read_span(&reader, 6); /* access, name, descriptor */
        find_attribute(file, &reader, "");
    }

    file->method_count = read_u2(&reader);
    file->methods = calloc(file->method_count + 1, sizeof *file->methods);
    if (!file->methods)
        return false;
    for (unsigned i = 0; i < file->method_count; i++)
        if (!parse_method(file, &reader, &file->methods[i]))
            return false;

    struct reader source_file = {.rest = find_attribute(file, &reader, "SourceFile")};
    file->source_file = read_text(file, &source_file);
    return !reader.failed && file->name.size > 0;
}

bool class_file_parse_constants(struct class_file *file, struct span pool)
{
    file->whole = pool;
    if (parse_constants(file, &(struct reader){.rest = pool}))
        return true;
    file->constant_count = 0;
    return false;
}

void class_file_release(struct class_file *file)
{
    free(file->constant_offsets);
    free(file->methods);
}
