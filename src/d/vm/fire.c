/* Runs a probe's clauses in order, and hands what they record to the command. */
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

static __attribute__((noinline)) void publish(struct vm *vm, enum script_fault fault)
{
    const struct script_program *program = vm->program;
    struct script_workspace *workspace = vm->workspace;
    struct script_state *state = vm_state(vm);
    uint64_t words = vm->record_words, head = vm->ring_head;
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
        .sequence = __atomic_fetch_add(&state->sequence, 1, __ATOMIC_ACQ_REL),
    };
    __builtin_memcpy(workspace->record, &record, sizeof record);
    uint64_t *ring = (uint64_t *)((uint8_t *)workspace + program->ring);
    for (uint64_t i = 0; i < words; i++)
        ring[(head + i) & (program->ring_words - 1)] = workspace->record[i];
    vm->ring_head += words;
}

static void make_records_visible(struct vm *vm)
{
    __atomic_store_n(&vm->workspace->ring_head, vm->ring_head, __ATOMIC_RELEASE);
}

void vm_commit(struct vm *vm)
{
    if (vm->record_words)
        publish(vm, FAULT_NONE);
    vm->speculation = 0;
    /* A speculation is released only after its commit is visible, or the records of the next thread
     * to use it could be read first. */
    if (vm->ends_speculation) {
        make_records_visible(vm);
        vm_release_speculations(vm);
    }
}

static inline __attribute__((always_inline)) void run_clauses(struct vm *vm);

/* Reports the fault, then fires ERROR on the same thread. */
static __attribute__((noinline)) void report_fault(struct vm *vm, size_t instruction)
{
    const struct script_position *positions =
        (const void *)((const uint8_t *)vm->program + vm->program->positions);
    struct script_position position = positions[instruction];
    const struct firing *firing = vm->firing;

    vm_record_word(vm, position.action);
    vm_record_word(vm, position.offset);
    vm_record_word(vm, vm->fault_value);
    publish(vm, vm->fault);
    if (!vm->error_site || firing->site == vm->error_site)
        return;

    uint64_t arguments[] = {0,
                            firing->site->first_epid + vm->enabling,
                            position.action,
                            position.offset,
                            vm->fault,
                            vm->fault_value};
    struct firing error = {.site = vm->error_site,
                           .arguments = arguments,
                           .argument_count = sizeof arguments / sizeof *arguments,
                           .pid = firing->pid,
                           .tid = firing->tid};
    vm->firing = &error;
    run_clauses(vm);
    vm->firing = firing;
}

static inline void run_clauses(struct vm *vm)
{
    const struct script_program *program = vm->program;
    const struct script_instruction *code =
        (const void *)((const uint8_t *)program + program->code);
    const struct script_site *site = vm->firing->site;

    for (uint32_t i = 0; i < site->enabling_count && !vm->exited; i++) {
        struct script_enabling enabling = site->enablings[i];
        if (enabling.only_pid && enabling.only_pid != (uint32_t)vm->firing->pid)
            continue;
        vm->enabling = i;
        vm->fault = FAULT_NONE;
        vm->timestamp = vm->next_token = 0;
        vm->scratch_next = program->scratch;

        const struct script_instruction *last = vm_run(vm, code + enabling.code);
        if (vm->fault)
            vm->record_words = 0;
        vm_commit(vm);
        if (vm->fault && vm->fault != FAULT_ABANDONED)
            report_fault(vm, last - code);
    }
}

int vm_fire(struct vm *vm)
{
    vm->ring_head = vm->workspace->ring_head;
    vm->epoch = vm->speculation = vm->signal = 0;
    vm->ends_speculation = vm->exited = false;
    vm->record_words = vm->cpu_time = 0;
    run_clauses(vm);
    make_records_visible(vm);
    if (vm->exited)
        __atomic_store_n(&vm_state(vm)->exited, 1, __ATOMIC_RELEASE);
    return vm->signal;
}
