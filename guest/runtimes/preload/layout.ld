/* Every program's start pays for each mapping of preload.so, and for each page of it that is
 * touched. So it has two mappings, with no .bss to make a third, and all that a start writes lies
 * in one page. Variables in a section named .large.* come after that. */
SECTIONS {
  . = SIZEOF_HEADERS;
  .note.gnu.build-id : { *(.note.gnu.build-id) }
  .gnu.hash : { *(.gnu.hash) }
  .dynsym : { *(.dynsym) }
  .dynstr : { *(.dynstr) }
  .rela.dyn : { *(.rela.dyn .rela.init_array* .rela.got .rela.data* .rela.large*) }
  .rela.plt : { *(.rela.plt) }
  .rodata : { *(.rodata*) }
  .plt : { *(.plt) }
  .plt.got : { *(.plt.got) }
  .text : { *(.text.startup*) *(.text*) }
  .eh_frame_hdr : { *(.eh_frame_hdr) }
  .eh_frame : { *(.eh_frame) }

  . = ALIGN(4096);
  .tdata : { *(.tdata*) }
  .tbss : { *(.tbss*) }
  .init_array : { KEEP(*(SORT_BY_INIT_PRIORITY(.init_array.*))) KEEP(*(.init_array)) }
  .dynamic : { *(.dynamic) }
  .got : { *(.got) }
  .got.plt : { *(.got.plt) }
  .data : { *(.data*) *(.bss*) *(SORT(.large.*)) }
}
