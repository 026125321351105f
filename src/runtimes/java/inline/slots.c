#include "runtimes/java/inline/slots.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "runtimes/java/vm/jvm.h"

/* An address below 2 GB fits in the instruction that uses it. Any other is only slower. */
#define PREFERRED_ADDRESS ((void *)0x40000000)
#define NOBODY            UINT64_MAX

struct slot *slots;

static struct edge no_row[ROW_COLUMNS];
static atomic_uint session; /* odd while the slots are used */

static _Thread_local struct {
    struct slot *slot; /* or NULL */
    uint64_t java_id;
    unsigned session;
} binding;

bool slots_make(void)
{
    if (slots)
        return true;
    void *memory = mmap(PREFERRED_ADDRESS, SLOT_COUNT * sizeof *slots, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        return false;
    slots = memory;
    slots[0].owner = NOBODY; /* a thread whose object is still being made has the id 0 */
    return true;
}

void slots_begin(void)
{
    session++;
}

void slots_end(void)
{
    session++;
    for (struct slot *slot = slots; slot < slots + SLOT_COUNT; slot++)
        if (slot->owner)
            slot->owner = NOBODY;
}

bool slots_are_used(void)
{
    return session & 1;
}

static struct slot *own_slot(void)
{
    return binding.session == session ? binding.slot : NULL;
}

void slots_forget_row(void)
{
    struct slot *slot = own_slot();
    if (slot)
        slot->row = no_row;
}

void slots_allow(bool is_allowed)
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

void slots_bind_to(uint64_t java_id, struct thread *record)
{
    unsigned now = session;
    if (binding.slot && binding.session == now) {
        binding.slot->owner = NOBODY;
        binding.slot->taken_in = 0;
    }
    binding.slot = NULL;
    struct slot *slot = now & 1 && java_id && record ? &slots[java_id % SLOT_COUNT] : NULL;
    if (!slot || atomic_exchange(&slot->taken_in, now) == now)
        return;
    slot->record = record;
    binding = (typeof(binding)){slot, java_id, now};
    slots_allow(true);
}

void slots_bind(uint64_t java_id)
{
    slots_bind_to(java_id, java_id && slots_are_used() ? agent->thread_record() : NULL);
}
