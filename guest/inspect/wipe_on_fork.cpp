#include "inspect/wipe_on_fork.h"

#include <linux/bpf.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "base/io/fd.h"
#include "base/io/file.h"
#include "inspect/kernel_types.h"

namespace unclone::inspect {
namespace {

/// The kernel refuses a request unless all its other bytes are zeros.
bpf_attr blank_request() {
  bpf_attr request;  // NOLINT(*-member-init)
  std::memset(&request, 0, sizeof request);
  return request;
}

Result<Fd> ask_bpf(bpf_cmd command, const bpf_attr& request) {
  Fd made(static_cast<int>(::syscall(SYS_bpf, command, &request, sizeof request)));
  if (!made) return fail_errno("use BPF");
  return made;
}

/// No mapping starts there. A read after the end of the list would get a part of it again.
constexpr std::int32_t kEndOfList = 1;

/// It is run for each mapping, and puts out the start of one that has the flag. Then it is run once
/// with none.
Result<Fd> load_iterator() {
  const KernelTypes types(TRY(read_file("/sys/kernel/btf/vmlinux", std::size_t{64} << 20)));
  const auto target = types.id_of_function("bpf_iter_task_vma");
  const auto start = types.offset_of("vm_area_struct", "vm_start");
  const auto flags = types.offset_of("vm_area_struct", "vm_flags");
  if (!target || !start || !flags) return fail(Fault::failed, "the kernel has no such iterator");

  constexpr std::int32_t kWipeOnForkFlag = 0x0200'0000;
  constexpr std::uint8_t kLoad = BPF_LDX | BPF_MEM | BPF_DW;
  // Its argument points to three pointers: to the iterator's state, the task and the mapping.
  const auto code = std::to_array<bpf_insn>({
      {kLoad, BPF_REG_2, BPF_REG_1, 16, 0},
      {BPF_ALU64 | BPF_MOV, BPF_REG_3, 0, 0, kEndOfList},
      {BPF_JMP | BPF_JEQ, BPF_REG_2, 0, 4, 0},
      {kLoad, BPF_REG_3, BPF_REG_2, static_cast<std::int16_t>(*flags), 0},
      {BPF_ALU64 | BPF_AND, BPF_REG_3, 0, 0, kWipeOnForkFlag},
      {BPF_JMP | BPF_JEQ, BPF_REG_3, 0, 8, 0},
      {kLoad, BPF_REG_3, BPF_REG_2, static_cast<std::int16_t>(*start), 0},
      // seq_write(state->file, &r3, 8)
      {BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_3, -8, 0},
      {kLoad, BPF_REG_1, BPF_REG_1, 0, 0},
      {kLoad, BPF_REG_1, BPF_REG_1, 0, 0},
      {BPF_ALU64 | BPF_MOV | BPF_X, BPF_REG_2, BPF_REG_10, 0, 0},
      {BPF_ALU64 | BPF_ADD, BPF_REG_2, 0, 0, -8},
      {BPF_ALU64 | BPF_MOV, BPF_REG_3, 0, 0, 8},
      {BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_seq_write},
      {BPF_ALU64 | BPF_MOV, BPF_REG_0, 0, 0, 0},
      {BPF_JMP | BPF_EXIT, 0, 0, 0, 0},
  });
  bpf_attr request = blank_request();
  request.prog_type = BPF_PROG_TYPE_TRACING;
  request.expected_attach_type = BPF_TRACE_ITER;
  request.attach_btf_id = *target;
  request.insns = reinterpret_cast<std::uintptr_t>(code.data());
  request.insn_cnt = code.size();
  // The kernel shows its structures only to instructions that may be used under the GPL.
  request.license = reinterpret_cast<std::uintptr_t>("Dual MIT/GPL");
  return ask_bpf(BPF_PROG_LOAD, request);
}

Result<std::vector<std::uint64_t>> run_iterator(const Fd& program, pid_t thread) {
  bpf_iter_link_info scope;  // NOLINT(*-member-init)
  std::memset(&scope, 0, sizeof scope);
  scope.task.tid = thread;
  bpf_attr attach = blank_request();
  attach.link_create.prog_fd = program.get();
  attach.link_create.attach_type = BPF_TRACE_ITER;
  attach.link_create.iter_info = reinterpret_cast<std::uintptr_t>(&scope);
  attach.link_create.iter_info_len = sizeof scope;
  const Fd link = TRY(ask_bpf(BPF_LINK_CREATE, attach));
  bpf_attr begin = blank_request();
  begin.iter_create.link_fd = link.get();
  const Fd output = TRY(ask_bpf(BPF_ITER_CREATE, begin));
  std::vector<std::uint64_t> starts;
  for (std::array<std::uint64_t, 512> some{};;) {
    const ssize_t got = ::read(output.get(), some.data(), sizeof some);
    if (got <= 0) return fail(Fault::failed, "the list of mappings is cut short");
    for (const std::uint64_t start : std::span(some).first(got / sizeof some[0])) {
      if (start == kEndOfList) return starts;
      // A process that still runs may have changed them in between.
      if (!starts.empty() && start <= starts.back())
        return fail(Fault::failed, "the list of mappings is out of order");
      starts.push_back(start);
    }
  }
}

/// It must list a page only once that is marked, and only for the thread that it is asked about.
bool proves_itself(const Fd& program) {
  constexpr std::size_t kPage = 4096;
  constexpr pid_t kNoThread = 1 << 30;
  void* const pages =
      ::mmap(nullptr, 3 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return false;
  const auto times_listed = [&](std::size_t page, pid_t thread) {
    const auto starts = run_iterator(program, thread);
    const std::uint64_t start = reinterpret_cast<std::uintptr_t>(pages) + (page * kPage);
    return starts ? std::ranges::count(*starts, start) : -1;
  };
  const bool works = ::madvise(static_cast<char*>(pages) + kPage, kPage, MADV_WIPEONFORK) == 0 &&
                     times_listed(1, ::getpid()) == 1 && times_listed(2, ::getpid()) == 0 &&
                     times_listed(1, kNoThread) == 0;
  ::munmap(pages, 3 * kPage);
  return works;
}

const Fd& proven_iterator() {
  static const Fd kProgram = [] {
    Result<Fd> program = load_iterator();
    return program && proves_itself(*program) ? *std::move(program) : Fd();
  }();
  return kProgram;
}

}  // namespace

bool can_list_wipe_on_fork() {
  return static_cast<bool>(proven_iterator());
}

Result<std::vector<std::uint64_t>> list_wipe_on_fork(pid_t pid) {
  if (!can_list_wipe_on_fork()) return fail(Fault::failed, "the kernel cannot list them");
  return run_iterator(proven_iterator(), pid);
}

}  // namespace unclone::inspect
