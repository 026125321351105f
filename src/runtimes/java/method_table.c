#include "runtimes/java/method_table.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "runtimes/java/classfile/probe_call.h"

/* Address space only: a page is first backed by memory when an id in it is used. */
struct tables {
    uint8_t kinds[PROBE_ID_LIMIT];
    uint32_t functions[PROBE_ID_LIMIT];
    const struct method_names *names[PROBE_ID_LIMIT];
};

uint8_t *method_table_kinds;
uint32_t *method_table_functions;
const struct method_names **method_table_names;

static struct tables *tables;
static _Atomic uint64_t ids_used;
static uint64_t ids_used_before_session;
static struct method_names *_Atomic all_names;

bool method_table_begin(void)
{
    if (!tables) {
        void *memory = mmap(NULL, sizeof *tables, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED)
            return false;
        tables = memory;
        method_table_kinds = tables->kinds;
        method_table_functions = tables->functions;
        method_table_names = tables->names;
    }
    /* The last session's names were kept until now for the probes that were firing as it ended. */
    while (all_names) {
        struct method_names *names = all_names;
        all_names = names->next;
        free(names);
    }
    ids_used_before_session = ids_used;
    return true;
}

void method_table_end(void)
{
    if (tables)
        madvise(tables, sizeof *tables, MADV_DONTNEED);
}

uint32_t method_table_new_id(void)
{
    uint64_t serial = ids_used++;
    if (serial - ids_used_before_session >= PROBE_ID_LIMIT - 1)
        return 0;
    return 1 + serial % (PROBE_ID_LIMIT - 1);
}

uint32_t method_table_id_of(jmethodID method)
{
    jint size;
    JVM_OWNED unsigned char *code = NULL;
    if ((*jvmti)->GetBytecodes(jvmti, method, &size, &code))
        return 0;
    uint32_t id = probe_call_first_id((struct span){code, size});
    /* A method that is not measured may begin with the probe of an intrinsic that it calls. */
    return method_table_kinds[id] == METHOD_INTRINSIC ? 0 : id;
}

static const char *append(char **end, struct span text)
{
    char *start = *end;
    *end = (char *)mempcpy(start, text.data, text.size) + 1;
    return start;
}

bool method_table_add_names(uint32_t id, const struct class_file *file,
                            const struct class_method *method)
{
    size_t text_size = file->name.size + method->name.size + method->descriptor.size + 3;
    struct method_names *names = calloc(1, sizeof *names + text_size);
    if (!names)
        return false;
    char *end = names->text;
    names->class_name = append(&end, file->name);
    names->class_name_length = file->name.size;
    names->name = append(&end, method->name);
    names->name_length = method->name.size;
    names->descriptor = append(&end, method->descriptor);
    names->descriptor_length = method->descriptor.size;
    names->next = atomic_exchange(&all_names, names);
    method_table_names[id] = names;
    return true;
}
