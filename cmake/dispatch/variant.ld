/* Takes a variant's static initialisers and finalisers out of the lists that the C library runs on every processor.
   choose.cpp runs those of the variant that it picks. Each list ends with a null pointer. */
SECTIONS {
  .data.rel.ro.pleat 0 : ALIGN(8) {
    pleat_initialisers = .;
    *(.preinit_array) *(SORT_BY_INIT_PRIORITY(.init_array.*)) *(.init_array) QUAD(0)
    pleat_finalisers = .;
    *(SORT_BY_INIT_PRIORITY(.fini_array.*)) *(.fini_array) QUAD(0)
  }
}
