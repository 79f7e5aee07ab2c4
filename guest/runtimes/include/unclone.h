/* Keeps a program's own generators apart in every clone of an Unclone sandbox.
 *
 *   static unsigned char key[32];
 *   struct unclone_range *range = unclone_register(key, sizeof key, UNCLONE_REFILL);
 *   ...
 *   unclone_withdraw(range);     before the memory is freed, or put to another use
 *
 * A registration is an entry in a table in the process's own memory, so it can name no other
 * process's, and a forked child has a copy of its own. At a capture the agent finds the tables by
 * their name in /proc/PID/maps. After a restore it writes to the ranges while every thread is
 * still frozen. Outside a sandbox nothing reads the tables, and these calls are harmless.
 *
 * A thread may be frozen at any instruction. State that a draw loads and stores back can undo a
 * refill, so register a key that draws only read, or a flag that each draw checks first.
 *
 * All functions are thread-safe. There is nothing to link. Needs _DEFAULT_SOURCE, which compilers
 * define unless they are asked for strict ISO C.
 */
#ifndef UNCLONE_H
#define UNCLONE_H

/* NOLINTBEGIN(modernize-*, performance-enum-size, *-casting-through-void): this is C */
#include <fcntl.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define UNCLONE_GENERATION_FILE "/run/unclone/generation"
#define UNCLONE_GENERATION_IN_CONTAINER "/dev/unclone/generation"
#define UNCLONE_TABLE_NAME "unclone-ranges"

enum {
  /* What is done to a range at every restore. */
  UNCLONE_WIPE = 1,
  UNCLONE_REFILL = 2,
  /* Added to either for a statistical generator: only in a `fresh` clone. */
  UNCLONE_FRESH_ONLY = 0x100,

  /* The range is a text: what the process has seen to, or why it is not covered. */
  UNCLONE_COVERED = 3,
  UNCLONE_UNCOVERED = 4,
  /* An entry that is being written. One that is free has 0. */
  UNCLONE_TAKEN = 5,

  UNCLONE_TABLE_FORMAT = 1
};

struct unclone_range {
  uint64_t address;
  /* 0, or the address of a copy of the bytes. Then the range is left alone if it differs from the
   * copy, because someone has put a value of their own there. Otherwise both are written. */
  uint64_t witness;
  uint32_t size;
  /* Written last and cleared first. */
  uint32_t action;
};

/* The start of a private mapping of a memfd named UNCLONE_TABLE_NAME. Entries fill the rest.
 * The agent reads only `format`. */
struct unclone_table {
  uint32_t format;
  uint32_t count;
  uint64_t cursor;
  struct unclone_table* next;
};

/* One list for each program or library, however many of its files include this. */
__attribute__((weak, visibility("hidden"))) struct unclone_table* unclone_tables; /* NOLINT */

static inline struct unclone_range* unclone_entries(struct unclone_table* table) {
  return (struct unclone_range*)(void*)(table + 1);
}

/* The table at `link`, which is made `size` bytes long if there is none. */
static inline struct unclone_table* unclone_table_at(struct unclone_table** link, size_t size) {
  struct unclone_table* known = __atomic_load_n(link, __ATOMIC_ACQUIRE);
  if (known) return known;

  const int file = (int)syscall(SYS_memfd_create, UNCLONE_TABLE_NAME, 1 /* MFD_CLOEXEC */);
  if (file < 0) return NULL;
  void* memory = MAP_FAILED;
  if (ftruncate(file, (off_t)size) == 0) {
    memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
  }
  close(file);
  if (memory == MAP_FAILED) return NULL;

  struct unclone_table* table = (struct unclone_table*)memory;
  table->format = UNCLONE_TABLE_FORMAT;
  table->count = (uint32_t)((size - sizeof *table) / sizeof(struct unclone_range));
  if (__sync_bool_compare_and_swap(link, known, table)) return table;
  munmap(memory, size);
  return __atomic_load_n(link, __ATOMIC_ACQUIRE);
}

static inline struct unclone_range* unclone_register_witnessed(const void* address, size_t size,
                                                               uint32_t action,
                                                               const void* witness) {
  if (size > UINT32_MAX) return NULL;
  struct unclone_table** link = &unclone_tables;
  /* Each table is twice the one before, and only a few of its entries are tried. */
  for (size_t bytes = 4096; bytes <= (size_t)64 << 20; bytes *= 2) {
    struct unclone_table* table = unclone_table_at(link, bytes);
    if (!table) return NULL;
    for (int tries = 0; tries < 32; ++tries) {
      const uint64_t turn = __atomic_fetch_add(&table->cursor, 1, __ATOMIC_RELAXED);
      struct unclone_range* range = &unclone_entries(table)[turn % table->count];
      if (!__sync_bool_compare_and_swap(&range->action, 0, UNCLONE_TAKEN)) continue;
      range->address = (uintptr_t)address;
      range->witness = (uintptr_t)witness;
      range->size = (uint32_t)size;
      __atomic_store_n(&range->action, action, __ATOMIC_SEQ_CST);
      return range;
    }
    link = &table->next;
  }
  return NULL;
}

/* The memory must be writable and not shared with another process. Returns NULL if no table can
 * be made. */
static inline struct unclone_range* unclone_register(void* address, size_t size, uint32_t action) {
  return unclone_register_witnessed(address, size, action, NULL);
}

/* NULL is allowed. */
static inline void unclone_withdraw(struct unclone_range* range) {
  if (range) __atomic_store_n(&range->action, 0, __ATOMIC_SEQ_CST);
}

/* `text` must last as long as the process. */
static inline void unclone_note(uint32_t action, const char* text) {
  unclone_register_witnessed(text, strlen(text), action, NULL);
}

/* Says that every generator of this program is seen to, so that captures count it as covered. */
static inline void unclone_declare_covered(void) {
  unclone_note(UNCLONE_COVERED, "program");
}

/* Maps the generation: 32 hex digits that change at every restore, before the thaw. Reading them
 * takes no system call. Returns NULL outside a sandbox. */
static inline const volatile char* unclone_map_generation(void) {
  int file = open(UNCLONE_GENERATION_FILE, O_RDONLY | O_CLOEXEC);
  if (file < 0) file = open(UNCLONE_GENERATION_IN_CONTAINER, O_RDONLY | O_CLOEXEC);
  if (file < 0) return NULL;
  void* memory = mmap(NULL, 32, PROT_READ, MAP_SHARED, file, 0);
  close(file);
  return memory == MAP_FAILED ? NULL : (const volatile char*)memory;
}

/* NOLINTEND(modernize-*, performance-enum-size, *-casting-through-void) */
#endif
