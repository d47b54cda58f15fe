/* The CPU begins at the start of the ROM. The firmware has no data that needs a first value. */
INCLUDE regions.ld

SECTIONS {
    .text : { KEEP(*(.text.start)) *(.text* .rodata* .srodata*) } > rom
    .bss (NOLOAD) : { *(.bss* .sbss*) } > sram
    /DISCARD/ : { *(.eh_frame*) }
}
stack_top = ORIGIN(sram) + LENGTH(sram);
