/* The mapper's program as plain bytes that run at any address. All that it writes is in `data`. */
SECTIONS {
  . = 0;
  .text : {
    *(.text.start) *(.text .text.*) *(.rodata .rodata.*)
    . = ALIGN(4096);
    HIDDEN(data = .);
  }
  /DISCARD/ : { *(.data .data.* .bss .bss.* .comment .eh_frame .note.*) }
}
