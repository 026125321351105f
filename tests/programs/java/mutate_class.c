// Rewrites seeded corruptions of a class file, as the JVM would hand them over unchecked.
// Prints how many methods were rewritten and how many were refused.
// build: -g -fsanitize=address,undefined -fno-sanitize-recover=all -D_GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>

#include "runtimes/java/classfile/leaf.h"
#include "runtimes/java/classfile/method_label.h"
#include "runtimes/java/classfile/rewriter.h"

static unsigned rewritten, refused;

static void rewrite(const struct class_file *file)
{
    struct rewriter rewriter;
    struct writer storage = {0};
    struct callee *callees = calloc(file->constant_count + 1, sizeof *callees);
    for (unsigned i = 0; i < file->constant_count; i += 2)
        callees[i] = (struct callee){i, i % 3 == 0, i % 5 == 0};
    rewriter_begin(&rewriter, file);
    for (unsigned i = 0; i < file->method_count; i++) {
        const struct class_method *method = &file->methods[i];
        struct method_label label;
        method_label_make(&label, &storage, file, method);
        if (probe_call_is_in(file, method->code.instructions) ||
            rewriter_draft(
                &rewriter, method,
                (struct probe_plan){i % 4 ? i : 0, callees, i % 3 == 0, leaf_is(file, method)})) {
            refused++;
        } else {
            rewriter_accept(&rewriter, method);
            rewritten++;
        }
    }
    struct span result = rewriter_finish(&rewriter);
    struct class_file copy;
    if (!class_file_parse(&copy, result) && result.size > 0)
        abort();
    class_file_release(&copy);
    rewriter_release(&rewriter);
    free(storage.data);
    free(callees);
}

int main(int argc, char **argv)
{
    static uint8_t original[1 << 16];
    FILE *stream = argc == 3 ? fopen(argv[1], "rb") : NULL;
    if (!stream)
        return 2;
    size_t original_size = fread(original, 1, sizeof original, stream);
    fclose(stream);

    srandom(1);
    for (long round = strtol(argv[2], NULL, 10); round > 0; round--) {
        size_t size = round % 16 ? original_size : 1 + random() % original_size;
        uint8_t *bytes = memcpy(malloc(size), original, size);
        for (long changes = 1 + random() % 4; changes > 0; changes--)
            bytes[random() % size] = random() % 3 ? random() : 0xff;
        struct class_file file;
        if (class_file_parse(&file, (struct span){bytes, size}))
            rewrite(&file);
        class_file_release(&file);
        free(bytes);
    }
    printf("%u %u\n", rewritten, refused);
    return 0;
}
