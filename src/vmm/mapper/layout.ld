/* The mapper's program as plain bytes that run at any address. All that it writes is in `data`. */
SECTIONS {
  . = 0;
  .text : {
    *(.text.start) *(.text .text.*) *(.rodata .rodata.*)
    . = ALIGN(4096);
    HIDDEN(data = .);
  }
  .forbidden : { *(.data .data.* .bss .bss.* .got) }
  /DISCARD/ : { *(.comment .eh_frame .note.*) }
}
ASSERT(SIZEOF(.forbidden) == 0, "the mapper has a variable, or a constant that holds an address")
