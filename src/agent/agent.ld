/* One flat image at address 0, which begins with struct agent_header. */
ENTRY(agent_entry)
PHDRS { code PT_LOAD FLAGS(5); data PT_LOAD FLAGS(6); }
SECTIONS {
    . = 0;
    .text : { agent_base = .; KEEP(*(.header)) *(.text .text.*) } :code
    .rodata : { *(.rodata .rodata.*) }
    .dynsym : { *(.dynsym) }
    .dynstr : { *(.dynstr) }
    .gnu.hash : { *(.gnu.hash) }
    .hash : { *(.hash) }
    .rela.dyn ALIGN(8) : { agent_relocations = .; *(.rela.*) agent_relocations_end = .; }
    .data ALIGN(4096) : { agent_data = .; agent_observers = .; KEEP(*(.observers)) agent_observers_end = .;
                          *(.data .data.* .got .got.plt) } :data
    .dynamic : { *(.dynamic) }
    .bss : { *(.bss .bss.* COMMON) agent_end = .; }
    /DISCARD/ : { *(.eh_frame .note.* .comment .interp) }
}
