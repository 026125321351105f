#include "runtimes/java/inline_probes.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtimes/java/vm/vtables.h"
#include "segment/thread.h"

enum {
    /* The JIT takes the low 16 bits of an id with one instruction. */
    SLOT_COUNT = 1 << 16,
    /* An address below 2 GB fits in the instruction that uses it. Any other is only slower. */
    SLOTS_ADDRESS = 1 << 30,
    KEYS_IN_A_PAGE = 256,
    /* Enough for the JIT to have compiled the probes, or at least to have their profile. */
    REHEARSALS = 200,
    CALLS_IN_A_REHEARSAL = 1000,
    MAX_WAITS = 200,
    WAIT_US = 1000
};

#define NOBODY UINT64_MAX

/* Virtual threads write theirs at each mount, so each has a cache line. */
struct slot {
    _Alignas(64) _Atomic uint64_t owner; /* the Java thread's id, while the slot is open */
    struct thread *record;
    struct edge *row;          /* the top frame's, or `no_row` */
    _Atomic unsigned taken_in; /* the session in which a thread has it; it may be closed */
};

_Static_assert(offsetof(struct slot, owner) == 0, "CalltimeProbes.java reads it there");

struct key {
    uint32_t id, function;
};

static struct slot *slots;
static struct edge no_row[ROW_COLUMNS];
static bool caches_row;     /* a constant of the class, so the first measurement decides it */
static atomic_uint session; /* odd while the probes are used */

static _Thread_local struct {
    struct slot *slot; /* or NULL */
    uint64_t java_id;
    unsigned session;
} binding;

static jmethodID *probe_methods;
static jint probe_method_count;
static jobjectArray key_pages;
static jobject empty_page;

/* No call into the JVM is made under this lock. */
static pthread_mutex_t keys_lock = PTHREAD_MUTEX_INITIALIZER;
static struct key *new_keys;
static size_t new_key_count, new_key_room;

bool inline_probes_prepare(void)
{
    if (slots)
        return true;
    void *memory = mmap((void *)SLOTS_ADDRESS, SLOT_COUNT * sizeof *slots, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    slots = memory;
    slots[0].owner = NOBODY; /* a thread whose object is still being made has the id 0 */
    caches_row = !(agent->options & ADAPTER_NATIVE);
    return true;
}

jlong JNICALL inline_probes_constant(JNIEnv *jni, jclass class, jstring name)
{
    (void)class;
    const struct {
        const char *name;
        uint64_t value;
    } constants[] = {
        {"slots", (uintptr_t)slots},
        {"slot mask", SLOT_COUNT - 1},
        {"slot size", sizeof(struct slot)},
        {"slot record", offsetof(struct slot, record)},
        {"slot row", offsetof(struct slot, row)},
        {"caches row", caches_row},
        {"thread top", offsetof(struct thread, top)},
        {"thread limit", offsetof(struct thread, limit)},
        {"frame size", sizeof(struct frame)},
        {"frame sp", offsetof(struct frame, sp)},
        {"frame row", offsetof(struct frame, row)},
        {"edge function", offsetof(struct edge, function)},
        {"edge credit", offsetof(struct edge, credit)},
        {"edge row", offsetof(struct edge, row)},
        {"class field", vtables_class_field()},
        {"object class", vtables_object_class()},
    };
    const char *text = (*jni)->GetStringUTFChars(jni, name, NULL);
    jlong value = 0;
    for (size_t i = 0; text && i < sizeof constants / sizeof *constants; i++)
        if (strcmp(text, constants[i].name) == 0)
            value = (jlong)constants[i].value;
    (*jni)->ReleaseStringUTFChars(jni, name, text);
    return value;
}

bool inline_probes_are_used(void)
{
    return session & 1;
}

bool inline_probes_include(jmethodID method)
{
    for (jint i = 0; i < probe_method_count; i++)
        if (probe_methods[i] == method)
            return true;
    return false;
}

static struct slot *own_slot(void)
{
    return binding.session == session ? binding.slot : NULL;
}

void inline_probes_forget_row(void)
{
    struct slot *slot = own_slot();
    if (slot)
        slot->row = no_row;
}

void inline_probes_allow(bool is_allowed)
{
    struct slot *slot = own_slot();
    uint64_t owner = is_allowed ? binding.java_id : NOBODY;
    if (!slot || atomic_load_explicit(&slot->owner, memory_order_relaxed) == owner)
        return;
    slot->row = no_row;
    slot->owner = owner;
    /* The end of the session may have passed this slot just before it was opened. */
    if (binding.session != session)
        slot->owner = NOBODY;
}

static void bind_to(uint64_t java_id, struct thread *record)
{
    unsigned now = session;
    if (binding.slot && binding.session == now) {
        binding.slot->owner = NOBODY;
        binding.slot->taken_in = 0;
    }
    binding.slot = NULL;
    struct slot *slot = &slots[java_id % SLOT_COUNT];
    if (!(now & 1) || !java_id || !record || atomic_exchange(&slot->taken_in, now) == now)
        return;
    slot->record = record;
    slot->row = no_row;
    binding = (typeof(binding)){slot, java_id, now};
    inline_probes_allow(true);
}

void inline_probes_bind(uint64_t java_id)
{
    bind_to(java_id, java_id && inline_probes_are_used() ? agent->thread_record() : NULL);
}

void inline_probes_add_key(uint32_t id, uint32_t function)
{
    if (!function || !inline_probes_are_used())
        return;
    pthread_mutex_lock(&keys_lock);
    if (new_key_count == new_key_room) {
        size_t room = 2 * new_key_room + KEYS_IN_A_PAGE;
        struct key *larger = reallocarray(new_keys, room, sizeof *larger);
        new_keys = larger ?: new_keys;
        new_key_room = larger ? room : new_key_room;
    }
    if (new_key_count < new_key_room)
        new_keys[new_key_count++] = (struct key){id, function};
    pthread_mutex_unlock(&keys_lock);
}

/* Returns a local reference, or NULL if the heap is full. */
static jlongArray page_of(JNIEnv *jni, uint32_t id)
{
    jsize index = (jsize)(id / KEYS_IN_A_PAGE);
    jlongArray page = (*jni)->GetObjectArrayElement(jni, key_pages, index);
    if (!(*jni)->IsSameObject(jni, page, empty_page))
        return page;
    (*jni)->DeleteLocalRef(jni, page);
    if ((page = (*jni)->NewLongArray(jni, KEYS_IN_A_PAGE)))
        (*jni)->SetObjectArrayElement(jni, key_pages, index, page);
    (*jni)->ExceptionClear(jni);
    return page;
}

static void publish_key(JNIEnv *jni, struct key key)
{
    jlong value = (jlong)(edge_column(key.function) * sizeof(struct edge) << 32 | key.function);
    jlongArray page = page_of(jni, key.id);
    if (page)
        (*jni)->SetLongArrayRegion(jni, page, (jsize)(key.id % KEYS_IN_A_PAGE), 1, &value);
    (*jni)->ExceptionClear(jni);
    (*jni)->DeleteLocalRef(jni, page);
}

/* One thread at a time publishes, so that no page is made twice. The others leave theirs to it. */
void inline_probes_publish_keys(JNIEnv *jni)
{
    static bool is_publishing;
    JVM_LOCAL_FRAME(jni);
    pthread_mutex_lock(&keys_lock);
    if (!is_publishing) {
        is_publishing = true;
        while (new_key_count) {
            struct key key = new_keys[--new_key_count];
            pthread_mutex_unlock(&keys_lock);
            publish_key(jni, key);
            pthread_mutex_lock(&keys_lock);
        }
        is_publishing = false;
    }
    pthread_mutex_unlock(&keys_lock);
}

/* The probes of an earlier session may still run, and their functions were another agent's. */
static void forget_keys(JNIEnv *jni)
{
    pthread_mutex_lock(&keys_lock);
    new_key_count = 0;
    pthread_mutex_unlock(&keys_lock);
    for (jsize i = (*jni)->GetArrayLength(jni, key_pages); i--;) {
        (*jni)->SetObjectArrayElement(jni, key_pages, i, empty_page);
        (*jni)->ExceptionClear(jni);
    }
}

static void find_members(JNIEnv *jni, jclass class)
{
    jobject pages = (*jni)->GetStaticObjectField(
        jni, class, (*jni)->GetStaticFieldID(jni, class, "KEYS", "[[J"));
    key_pages = (*jni)->NewGlobalRef(jni, pages);
    empty_page = (*jni)->NewGlobalRef(jni, (*jni)->GetObjectArrayElement(jni, pages, 0));
    (*jvmti)->GetClassMethods(jvmti, class, &probe_method_count, &probe_methods);
}

/*
 * All inlined copies of a probe are compiled from one profile of its branches. A branch that was
 * never taken would become a trap that throws the compiled code away, and one that was often taken,
 * as while a program starts, would be laid out as a hot path. So the probes first run on a record
 * that is made for the purpose, where each way to the slow path is taken, and rarely.
 */
static void rehearse(JNIEnv *jni, jclass class, uint64_t java_id)
{
    static struct thread record;
    static struct frame frames[2];
    static struct edge row[ROW_COLUMNS];
    enum {
        FUNCTION = 1,
        MISHAPS = 4
    };
    jmethodID loop = (*jni)->GetStaticMethodID(jni, class, "rehearse", "(I)V");
    struct edge *edge = &row[edge_column(FUNCTION)];
    publish_key(jni, (struct key){0, FUNCTION});
    bind_to(java_id, &record);
    for (int round = 0; round < 2 * REHEARSALS && !(*jni)->ExceptionCheck(jni); round++) {
        /* Each mishap gets a single call. They come first too, before anything is compiled. */
        int mishap = round % 2 ? 0 : 1 + round / 2 % MISHAPS;
        *edge = (struct edge){.function = mishap == 1 ? 0 : FUNCTION,
                              .credit = mishap == 2 ? 0 : INT32_MAX,
                              .row = row};
        frames[0].row = row;
        record.top = frames;
        record.limit = mishap == 3 ? frames : frames + 1;
        inline_probes_allow(mishap != 4);
        (*jni)->CallStaticVoidMethod(jni, class, loop, mishap ? 1 : CALLS_IN_A_REHEARSAL);
    }
    (*jni)->ExceptionClear(jni);
    bind_to(0, NULL);
}

/* With no JIT, each access through Unsafe is a native call. */
static bool has_jit(void)
{
    JVM_OWNED char *mode = NULL;
    return (*jvmti)->GetSystemProperty(jvmti, "java.vm.info", &mode) ||
           !strstr(mode, "interpreted");
}

void inline_probes_begin(JNIEnv *jni, jclass probes_class, uint64_t java_id)
{
    JVM_LOCAL_FRAME(jni);
    if (key_pages)
        forget_keys(jni);
    else
        find_members(jni, probes_class);
    if (!agent->thread_record() || !has_jit() || (caches_row && agent->options & ADAPTER_NATIVE))
        return;
    agent->hold_segment(true);
    session++;
    rehearse(jni, probes_class, java_id);
}

/* A compiled probe has no safepoint but at its native call. An interpreted one may stop anywhere,
 * also in a method of Unsafe. */
static bool is_in_probe(const jvmtiStackInfo *stack)
{
    for (jint i = 0; i < stack->frame_count; i++)
        if (inline_probes_include(stack->frame_buffer[i].method))
            return stack->frame_buffer[i].location >= 0;
    return false;
}

static bool is_any_thread_in_probe(JNIEnv *jni)
{
    JVM_LOCAL_FRAME(jni);
    JVM_OWNED jvmtiStackInfo *stacks = NULL;
    jint count = 0;
    bool found = (*jvmti)->GetAllStackTraces(jvmti, 2, &stacks, &count);
    for (jint i = 0; i < count; i++) {
        found |= is_in_probe(&stacks[i]);
        (*jni)->DeleteLocalRef(jni, stacks[i].thread);
    }
    return found;
}

void inline_probes_end(JNIEnv *jni)
{
    if (!inline_probes_are_used())
        return;
    session++;
    for (struct slot *slot = slots; slot < slots + SLOT_COUNT; slot++)
        if (slot->owner)
            slot->owner = NOBODY;
    for (int i = 0; i < MAX_WAITS; i++, usleep(WAIT_US)) {
        if (!is_any_thread_in_probe(jni)) {
            agent->hold_segment(false);
            return;
        }
    }
}
