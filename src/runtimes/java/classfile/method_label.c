#include "runtimes/java/classfile/method_label.h"

#define UNNAMED_PACKAGE "(default)"

/* Class files hold a character beyond 16 bits as two surrogates of three bytes each. */
static bool write_surrogate_pair(struct writer *out, const uint8_t *in, size_t size)
{
    if (size < 6 || in[0] != 0xed || in[1] >> 4 != 0xa || in[3] != 0xed || in[4] >> 4 != 0xb)
        return false;
    uint32_t high = (in[1] & 0xf) << 6 | (in[2] & 0x3f);
    uint32_t low = (in[4] & 0xf) << 6 | (in[5] & 0x3f);
    uint32_t character = 0x10000 + (high << 10 | low);
    write_u1(out, 0xf0 | character >> 18);
    for (int shift = 12; shift >= 0; shift -= 6)
        write_u1(out, 0x80 | (character >> shift & 0x3f));
    return true;
}

/* Writes a name from a class file, with `separator` for each slash. */
static void write_name(struct writer *out, struct span name, char separator)
{
    for (size_t i = 0; i < name.size; i++) {
        if (write_surrogate_pair(out, name.data + i, name.size - i))
            i += 5;
        else
            write_u1(out, name.data[i] == '/' ? separator : name.data[i]);
    }
}

/* The length of a class's package, with its last slash. */
static size_t package_length(struct span class_name)
{
    const uint8_t *slash = memrchr(class_name.data, '/', class_name.size);
    return slash ? slash + 1 - class_name.data : 0;
}

static void write_type(struct writer *out, struct reader *descriptor, bool qualified)
{
    static const char *const primitives[UINT8_MAX + 1] = {
        ['B'] = "byte", ['C'] = "char",  ['D'] = "double", ['F'] = "float",   ['I'] = "int",
        ['J'] = "long", ['S'] = "short", ['V'] = "void",   ['Z'] = "boolean",
    };
    unsigned dimensions = 0;
    uint8_t letter;
    while ((letter = read_u1(descriptor)) == '[')
        dimensions++;
    if (primitives[letter]) {
        write_text(out, primitives[letter]);
    } else {
        struct reader name = {.rest = {descriptor->rest.data, 0}};
        while (read_u1(descriptor) != ';' && !descriptor->failed)
            name.rest.size++;
        read_span(&name, qualified ? 0 : package_length(name.rest));
        write_name(out, name.rest, '.');
    }
    while (dimensions-- > 0)
        write_text(out, "[]");
}

/* How much of a descriptor it takes to tell a method from the others of its name. */
enum detail {
    DETAIL_NONE,
    DETAIL_SIMPLE_TYPES,    /* (Date) */
    DETAIL_QUALIFIED_TYPES, /* (java.sql.Date) */
    DETAIL_RESULT,          /* (java.sql.Date):int, which only obfuscators call for */
};

static void write_signature(struct writer *out, struct span descriptor, enum detail detail)
{
    if (detail == DETAIL_NONE)
        return;
    struct reader reader = {.rest = descriptor};
    write_u1(out, read_u1(&reader));
    for (bool first = true; reader.rest.size > 0 && *reader.rest.data != ')'; first = false) {
        write_text(out, first ? "" : ", ");
        write_type(out, &reader, detail >= DETAIL_QUALIFIED_TYPES);
    }
    write_u1(out, read_u1(&reader));
    if (detail == DETAIL_RESULT) {
        write_u1(out, ':');
        write_type(out, &reader, true);
    }
}

/* It compares the two at the end of `scratch`, and leaves that as it was. */
static bool look_alike(struct writer *scratch, struct span a, struct span b, enum detail detail)
{
    size_t start = scratch->size;
    write_signature(scratch, a, detail);
    size_t middle = scratch->size;
    write_signature(scratch, b, detail);
    size_t end = scratch->size;
    scratch->size = start;
    return !scratch->failed && span_equal((struct span){scratch->data + start, middle - start},
                                          (struct span){scratch->data + middle, end - middle});
}

static enum detail needed_detail(struct writer *scratch, const struct class_file *file,
                                 const struct class_method *method)
{
    enum detail detail = DETAIL_NONE;
    for (unsigned i = 0; i < file->method_count; i++) {
        const struct class_method *other = &file->methods[i];
        if (other == method || other->access & ACCESS_BRIDGE ||
            !span_equal(other->name, method->name))
            continue;
        while (detail < DETAIL_RESULT &&
               look_alike(scratch, method->descriptor, other->descriptor, detail))
            detail++;
    }
    return detail;
}

static void write_package(struct writer *out, struct span class_name)
{
    size_t length = package_length(class_name);
    if (length > 0)
        write_name(out, (struct span){class_name.data, length - 1}, '.');
    else
        write_text(out, UNNAMED_PACKAGE);
    write_u1(out, '\0');
}

bool method_label_of_type(struct method_label *label, struct writer *storage,
                          struct span descriptor)
{
    /* A hidden class's name ends in a dot and an address, which differs from run to run. */
    const uint8_t *dot = memchr(descriptor.data, '.', descriptor.size);
    descriptor.size = dot ? (size_t)(dot - descriptor.data) : descriptor.size;
    const uint8_t *class = memchr(descriptor.data, 'L', descriptor.size);
    storage->size = 0;
    write_package(storage,
                  class ? (struct span){class + 1, descriptor.data + descriptor.size - class - 1}
                        : span_of("java/lang/Object"));
    size_t name = storage->size;
    write_type(storage, &(struct reader){.rest = descriptor}, true);
    write_u1(storage, '\0');
    if (storage->failed)
        return false;
    *label = (struct method_label){(char *)storage->data, (char *)storage->data + name, NULL};
    return true;
}

bool method_label_make(struct method_label *label, struct writer *storage,
                       const struct class_file *file, const struct class_method *method)
{
    struct span folder = {file->name.data, package_length(file->name)};
    storage->size = 0;
    write_package(storage, file->name);

    size_t name = storage->size;
    write_name(storage, file->name, '.');
    write_u1(storage, '.');
    write_name(storage, method ? method->name : span_of("*"), '/');
    if (method)
        write_signature(storage, method->descriptor, needed_detail(storage, file, method));
    write_u1(storage, '\0');

    size_t source = storage->size;
    write_name(storage, folder, '/');
    write_name(storage, file->source_file, '/');
    write_u1(storage, '\0');
    if (storage->failed)
        return false;

    const char *text = (const char *)storage->data;
    *label =
        (struct method_label){text, text + name, file->source_file.size ? text + source : NULL};
    return true;
}
