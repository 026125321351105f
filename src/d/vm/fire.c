/* Runs a probe's clauses in order, and hands what they record to the command. */
#include "d/vm/machine.h"

static void open_record(struct machine *machine)
{
    if (!machine->record_words)
        machine->record_words = SCRIPT_RECORD_HEAD_WORDS;
}

void machine_record_word(struct machine *machine, uint64_t word)
{
    open_record(machine);
    if (machine->record_words < SCRIPT_RECORD_WORDS)
        machine->workspace->record[machine->record_words] = word;
    machine->record_words++;
}

void machine_record_value(struct machine *machine, uint64_t value, unsigned encoding, size_t size)
{
    uint64_t used = machine->record_words;
    if (used > SCRIPT_RECORD_WORDS)
        return;
    machine->record_words += machine_encode(machine, machine->workspace->record + used,
                                            SCRIPT_RECORD_WORDS - used, value, encoding, size);
}

static __attribute__((noinline)) void publish(struct machine *machine, enum script_fault fault)
{
    const struct script_program *program = machine->program;
    struct script_workspace *workspace = machine->workspace;
    struct script_state *state = machine_state(machine);
    uint64_t words = machine->record_words, head = machine->ring_head;
    uint64_t waiting = head - __atomic_load_n(&workspace->ring_tail, __ATOMIC_ACQUIRE);

    machine->record_words = 0;
    if (words > SCRIPT_RECORD_WORDS || waiting + words > program->ring_words) {
        machine_drop(state, DROP_RECORD);
        return;
    }
    struct script_record record = {
        .words = words,
        .probe = machine->firing->site->id,
        .tid = machine->firing->tid,
        .cpu = program->records_need_cpu ? machine_cpu() : 0,
        .speculation = fault ? 0 : machine->speculation,
        .enabling = machine->enabling,
        .fault = fault,
        .sequence = __atomic_fetch_add(&state->sequence, 1, __ATOMIC_ACQ_REL),
    };
    __builtin_memcpy(workspace->record, &record, sizeof record);
    uint64_t *ring = (uint64_t *)((uint8_t *)workspace + program->ring);
    for (uint64_t i = 0; i < words; i++)
        ring[(head + i) & (program->ring_words - 1)] = workspace->record[i];
    machine->ring_head += words;
}

static void show_records(struct machine *machine)
{
    __atomic_store_n(&machine->workspace->ring_head, machine->ring_head, __ATOMIC_RELEASE);
}

void machine_commit(struct machine *machine)
{
    if (machine->record_words)
        publish(machine, FAULT_NONE);
    machine->speculation = 0;
    /* Only now may another thread take the identifier: its records will come after this one. */
    if (machine->ends_speculation) {
        show_records(machine);
        machine_release_speculations(machine);
    }
}

static inline __attribute__((always_inline)) void run_clauses(struct machine *machine);

/* Reports the fault, then fires ERROR on the same thread. */
static __attribute__((noinline)) void report_fault(struct machine *machine, size_t instruction)
{
    const struct script_position *positions =
        (const void *)((const uint8_t *)machine->program + machine->program->positions);
    struct script_position position = positions[instruction];
    const struct firing *firing = machine->firing;

    machine_record_word(machine, position.action);
    machine_record_word(machine, position.offset);
    machine_record_word(machine, machine->fault_value);
    publish(machine, machine->fault);
    if (!machine->error_site || firing->site == machine->error_site)
        return;

    uint64_t arguments[] = {0,
                            firing->site->first_epid + machine->enabling,
                            position.action,
                            position.offset,
                            machine->fault,
                            machine->fault_value};
    struct firing error = {.site = machine->error_site,
                           .arguments = arguments,
                           .argument_count = sizeof arguments / sizeof *arguments,
                           .pid = firing->pid,
                           .tid = firing->tid};
    machine->firing = &error;
    run_clauses(machine);
    machine->firing = firing;
}

static inline void run_clauses(struct machine *machine)
{
    const struct script_program *program = machine->program;
    const struct script_instruction *code =
        (const void *)((const uint8_t *)program + program->code);
    const struct script_site *site = machine->firing->site;

    for (uint32_t i = 0; i < site->enabling_count && !machine->exited; i++) {
        struct script_enabling enabling = site->enablings[i];
        if (enabling.only_pid && enabling.only_pid != (uint32_t)machine->firing->pid)
            continue;
        machine->enabling = i;
        machine->fault = FAULT_NONE;
        machine->timestamp = machine->next_token = 0;
        machine->scratch_next = program->scratch;

        const struct script_instruction *last = machine_run(machine, code + enabling.code);
        if (machine->fault)
            machine->record_words = 0;
        machine_commit(machine);
        if (machine->fault && machine->fault != FAULT_ABANDONED)
            report_fault(machine, last - code);
    }
}

int machine_fire(struct machine *machine)
{
    machine->ring_head = machine->workspace->ring_head;
    machine->epoch = machine->speculation = machine->signal = 0;
    machine->ends_speculation = machine->exited = false;
    machine->record_words = machine->cpu_time = 0;
    run_clauses(machine);
    show_records(machine);
    if (machine->exited)
        __atomic_store_n(&machine_state(machine)->exited, 1, __ATOMIC_RELEASE);
    return machine->signal;
}
