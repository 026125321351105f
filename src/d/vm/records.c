/*
 * Hands what clauses record to the command. A clause builds its record in the workspace, so that a
 * fault can discard it. At the clause's end the record is copied to the ring.
 */
#include "d/vm/vm.h"

static void open_record(struct vm *vm)
{
    if (!vm->record_words)
        vm->record_words = SCRIPT_RECORD_HEAD_WORDS;
}

void vm_record_word(struct vm *vm, uint64_t word)
{
    open_record(vm);
    if (vm->record_words < SCRIPT_RECORD_WORDS)
        vm->workspace->record[vm->record_words] = word;
    vm->record_words++;
}

void vm_record_value(struct vm *vm, uint64_t value, unsigned encoding, size_t size)
{
    uint64_t used = vm->record_words;
    if (used > SCRIPT_RECORD_WORDS)
        return;
    vm->record_words += vm_encode(vm, vm->workspace->record + used, SCRIPT_RECORD_WORDS - used,
                                  value, encoding, size);
}

static void publish(struct vm *vm, enum script_fault fault)
{
    const struct script_program *program = vm->program;
    struct script_workspace *workspace = vm->workspace;
    struct script_state *state = vm_state(vm);
    uint64_t words = vm->record_words, head = workspace->ring_head + vm->ring_words;
    uint64_t waiting = head - __atomic_load_n(&workspace->ring_tail, __ATOMIC_ACQUIRE);

    vm->record_words = 0;
    if (words > SCRIPT_RECORD_WORDS || waiting + words > program->ring_words) {
        vm_drop(state, DROP_RECORD);
        return;
    }
    struct script_record record = {
        .words = words,
        .probe = vm->firing->site->id,
        .tid = vm->firing->tid,
        .cpu = program->records_need_cpu ? vm_cpu() : 0,
        .speculation = fault ? 0 : vm->speculation,
        .enabling = vm->enabling,
        .fault = fault,
        .sequence = __atomic_fetch_add(&vm_counters(vm)->sequence, 1, __ATOMIC_ACQ_REL),
    };
    __builtin_memcpy(workspace->record, &record, sizeof record);
    uint64_t *ring = (uint64_t *)((uint8_t *)workspace + program->ring);
    for (uint64_t i = 0; i < words; i++)
        ring[(head + i) & (program->ring_words - 1)] = workspace->record[i];
    vm->ring_words += words;
}

void vm_make_records_visible(struct vm *vm)
{
    uint64_t *head = &vm->workspace->ring_head;
    __atomic_store_n(head, *head + vm->ring_words, __ATOMIC_RELEASE);
    vm->ring_words = 0;
}

void vm_commit(struct vm *vm)
{
    if (vm->record_words)
        publish(vm, FAULT_NONE);
    vm->speculation = 0;
    /* A speculation is released only after its commit is visible, or the records of the next thread
     * to use it could be read first. */
    if (vm->ends_speculation) {
        vm_make_records_visible(vm);
        vm_release_speculations(vm);
    }
}

/* Reports the fault, then fires ERROR on the same thread. */
static void report_fault(struct vm *vm, size_t instruction)
{
    const struct script_position *positions =
        (const void *)((const uint8_t *)vm->program + vm->program->positions);
    struct script_position position = positions[instruction];
    const struct firing *firing = vm->firing;

    vm_record_word(vm, position.action);
    vm_record_word(vm, position.offset);
    vm_record_word(vm, vm->fault_value);
    publish(vm, vm->fault);
    const struct script_site *error_site =
        (const void *)(vm->sites + vm->program->error_site * 8ull);
    if (!vm->program->error_site || firing->site == error_site)
        return;

    uint64_t arguments[] = {0,
                            firing->site->first_epid + vm->enabling,
                            position.action,
                            position.offset,
                            vm->fault,
                            vm->fault_value};
    struct firing error = {.site = error_site,
                           .arguments = arguments,
                           .argument_count = sizeof arguments / sizeof *arguments,
                           .pid = firing->pid,
                           .tid = firing->tid};
    vm->firing = &error;
    vm->fault = FAULT_NONE;
    vm_run_clauses(vm);
    vm->firing = firing;
}

void vm_end_clause(struct vm *vm, uint32_t last)
{
    if (vm->fault)
        vm->record_words = 0;
    vm_commit(vm);
    if (vm->fault && vm->fault != FAULT_ABANDONED)
        report_fault(vm, last);
    vm->fault = FAULT_NONE;
}
