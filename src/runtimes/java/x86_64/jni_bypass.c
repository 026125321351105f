/*
 * Finds the entry of a wrapper that HotSpot compiled for x86-64, and points it at a copy of the
 * stub in jni_bypass_stub.S.
 *
 * The jump replaces the instruction that touches the stack ahead, which the caller has just done
 * for itself. HotSpot overwrites the same instruction when it retires a wrapper, so no branch leads
 * into the middle of it.
 */
#include "runtimes/java/jni_bypass.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

#include "segment/pages.h"

#define SEARCH_STEP      (16 << 20)
#define REACH            (INT32_MAX - SEARCH_STEP)
#define MAX_ENTRY_OFFSET 64 /* only the check of an inline cache comes before it */
#define STACK_BANG_SIZE  7
#define JMP              0xe9
#define JMP_SIZE         5

struct stub {
    _Alignas(64) char code[64];
};

extern const char jni_bypass_stub[], jni_bypass_stub_poll[], jni_bypass_stub_wrapper[],
    jni_bypass_stub_function[], jni_bypass_stub_end[];

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
/* Stubs are never freed, since a thread may be in one. A wrapper is rarely compiled twice. */
static struct stub *next_stub;

/* A wrapper begins with `mov %eax, -N(%rsp); push %rbp`. These are eight aligned bytes, so one
 * store replaces them while other threads run. */
static bool is_entry(uint64_t word)
{
    return (word & 0xffff000000ffffff) == 0x55ff000000248489;
}

/* The wrapper's own test, `cmp POLL(%r15), %rbp; ja`, tells where a thread's polling word is. */
static bool find_poll_offset(const uint8_t *code, size_t size, int32_t *offset)
{
    for (const uint8_t *at = code; at + 9 <= code + size; at++) {
        if (memcmp(at, "\x49\x3b\x6f", 3) == 0 && memcmp(at + 4, "\x0f\x87", 2) == 0) {
            *offset = at[3];
            return true;
        }
        if (memcmp(at, "\x49\x3b\xaf", 3) == 0 && memcmp(at + 7, "\x0f\x87", 2) == 0) {
            memcpy(offset, at + 3, sizeof *offset);
            return true;
        }
    }
    return false;
}

static struct stub *map_page_near(uintptr_t address)
{
    for (uintptr_t distance = SEARCH_STEP; distance < REACH; distance += SEARCH_STEP) {
        for (int sign = -1; sign <= 1; sign += 2) {
            void *page = mmap((void *)(page_start(address) + sign * distance), PAGE_BYTES,
                              PROT_READ | PROT_WRITE | PROT_EXEC,
                              MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
            if (page != MAP_FAILED)
                return page;
        }
    }
    return NULL;
}

static struct stub *take_stub_near(uintptr_t address)
{
    pthread_mutex_lock(&lock);
    intptr_t distance = (uintptr_t)next_stub - address;
    if ((uintptr_t)next_stub % PAGE_BYTES == 0 || distance > REACH || distance < -REACH)
        next_stub = map_page_near(address);
    struct stub *stub = next_stub ? next_stub++ : NULL;
    pthread_mutex_unlock(&lock);
    return stub;
}

static size_t offset_of(const char *label)
{
    return (uintptr_t)label - (uintptr_t)jni_bypass_stub;
}

static void fill_hole(struct stub *stub, const char *label, const void *value, size_t size)
{
    memcpy(stub->code + offset_of(label) - size, value, size);
}

static void redirect(uint64_t *entry, uint64_t old_word, int32_t poll_offset, void *function)
{
    struct stub *stub = take_stub_near((uintptr_t)entry);
    if (!stub)
        return;
    memcpy(stub->code, jni_bypass_stub, offset_of(jni_bypass_stub_end));
    int32_t to_wrapper =
        (uintptr_t)entry + STACK_BANG_SIZE - ((uintptr_t)stub + offset_of(jni_bypass_stub_wrapper));
    fill_hole(stub, jni_bypass_stub_poll, &poll_offset, sizeof poll_offset);
    fill_hole(stub, jni_bypass_stub_wrapper, &to_wrapper, sizeof to_wrapper);
    fill_hole(stub, jni_bypass_stub_function, &function, sizeof function);

    uint32_t to_stub = (uintptr_t)stub - ((uintptr_t)entry + JMP_SIZE);
    uint64_t new_word = old_word >> 8 * JMP_SIZE << 8 * JMP_SIZE | (uint64_t)to_stub << 8 | JMP;
    /* It fails if HotSpot has retired the wrapper meanwhile. */
    __sync_bool_compare_and_swap(entry, old_word, new_word);
}

void jni_bypass_install(const void *wrapper, size_t size, void *function)
{
    int32_t poll_offset;
    if (size < MAX_ENTRY_OFFSET || (uintptr_t)wrapper % sizeof(uint64_t) != 0 ||
        !find_poll_offset(wrapper, size, &poll_offset))
        return;
    uint64_t *words = (uint64_t *)wrapper;
    for (size_t i = 0; i < MAX_ENTRY_OFFSET / sizeof *words; i++) {
        uint64_t word = __atomic_load_n(&words[i], __ATOMIC_RELAXED);
        if (is_entry(word)) {
            redirect(&words[i], word, poll_offset, function);
            return;
        }
    }
}
