#include "agent/flush.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/text/kernel_tables.h"

namespace unclone::agent {
namespace {

std::uint64_t unwritten_kib() {
  const std::string table = read_file("/proc/meminfo").value_or("");
  return number_after(table, "Dirty:").value_or(0) + number_after(table, "Writeback:").value_or(0);
}

}  // namespace

Result<void> flush_disk() {
  if (::syncfs(TRY(Fd::open("/", O_RDONLY)).get()) != 0) return fail_errno("flush the disk");
  return {};
}

void flush_ahead() {
  /// Writing this much takes less than another commit of the journal.
  constexpr std::uint64_t kLittleKib = 2048;
  for (std::uint64_t before = UINT64_MAX;;) {
    const std::uint64_t left = unwritten_kib();
    if (left <= kLittleKib || left > before / 2 || !flush_disk()) return;
    before = left;
  }
}

}  // namespace unclone::agent
