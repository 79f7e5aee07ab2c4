// A Go or Rust program, whose user has written all of its memory and its file.
#include <algorithm>
#include <cstdlib>

#include "finders/go_program.h"
#include "finders/rust_generator.h"
#include "finders/rust_program.h"
#include "inspect/thread_variables.h"

namespace unclone::finders {

void find_go(const inspect::FrozenProcess& process, inspect::Generators& generators);

namespace {

void check_renewal(const inspect::MemoryReader& read, std::string memory) {
  const std::optional<RustGenerator> before = RustGenerator::read(read, 0);
  if (!before || !before->is_proven) return;
  const inspect::Range range = before->renewal();
  if (range.address < 16 || range.address + range.size > before->bytes.size()) std::abort();
  const std::span<char> written = std::span(memory).subspan(range.address, range.size);
  if (range.shape) range.shape(written);
}

/// A module that is all of the input, so that the input need not get its headers right.
inspect::Module module_of(std::uint64_t size) {
  const auto segment = [&](std::uint32_t type, std::uint64_t in_memory) {
    return Elf64_Phdr{type, PF_R | PF_W | PF_X, 0, 0, 0, size, in_memory, 8};
  };
  return {.is_program = size % 2 == 0,
          .segments = {segment(PT_LOAD, size + (1 << 20)), segment(PT_TLS, size),
                       segment(PT_DYNAMIC, size)}};
}

}  // namespace
}  // namespace unclone::finders

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace unclone::finders;  // NOLINT(*-using-namespace)
  using namespace unclone::inspect;  // NOLINT(*-using-namespace)
  const std::string_view bytes(data, size);
  const MemoryReader read = [&](std::uint64_t at,
                                std::uint64_t count) -> std::optional<std::string> {
    if (at > size || count > std::max<std::uint64_t>(size - at, 2048)) return std::nullopt;
    std::string part(bytes.substr(at, count));
    part.resize(count);
    return part;
  };
  FrozenProcess process{.map = {{0, 1, false, false, "file"}, {1, size + 1, true, false, "file"}},
                        .read = read,
                        .open_file = [&](const unclone::Mapping&) { return read; }};
  process.modules = find_modules(process.map, read, "file");
  Generators generators;
  find_go(process, generators);

  const Module module = module_of(size);
  read_go_program(read, module);
  const RustProgram program = read_rust_program(read).value_or(RustProgram{.rands = {{10, 64}}});
  find_variables_of_rand(read, module, program);
  if (const auto variables = ThreadVariables::of(process, module)) variables->read(size / 2);
  check_renewal(read, read(0, 512).value_or(""));
  return 0;
}
