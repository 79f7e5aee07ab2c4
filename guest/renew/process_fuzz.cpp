// All that the agent and the hooks read of what a guest's users control: a process's mappings, its
// tables, OpenSSL's configuration, the tables of users, groups and hosts, the attributes of its
// network, and the kernel's types.
#include <unclone.h>

#include <algorithm>
#include <cstdlib>

#include "agent/account_tables.h"
#include "inspect/kernel_types.h"
#include "inspect/registrations.h"
#include "openssl/settings.h"
#include "renew/hostname.h"
#include "renew/netlink.h"

namespace unclone::agent {
namespace {

/// To the kernel the highest ID means "no change", which would leave a command with root's.
void check_accounts(std::string_view table) {
  const std::string_view first_name = table.substr(0, table.find(':'));
  if (find_group(table, first_name) == UINT32_MAX) std::abort();
  Result<Account> account = find_user(table, first_name);
  if (!account) return;
  add_memberships(table, *account);
  name_of_group(table, account->gid);
  if (account->uid == UINT32_MAX || std::ranges::count(account->groups, UINT32_MAX) > 0)
    std::abort();
}

/// A clone keeps its users' lines, and no line that names the guest it came from.
void check_hosts(const std::string& text) {
  const std::string own = "127.0.1.1\tparent # renewed by unclone\n";
  const std::string others = renew::without_own_line(text + '\n');
  if (renew::without_own_line(own + text + '\n' + own) != others) std::abort();
  if (text.find('#') == std::string::npos && others != text + '\n') std::abort();
}

void check_attributes(std::string_view bytes) {
  for (const auto& [name, value] : renew::read_attributes(bytes)) {
    if (bytes.find(value) == std::string_view::npos) std::abort();
  }
}

}  // namespace
}  // namespace unclone::agent

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  using namespace unclone::inspect;  // NOLINT(*-using-namespace)
  using unclone::Mapping;
  const std::string_view bytes(data, size);
  const MemoryReader read = [&](std::uint64_t at,
                                std::uint64_t count) -> std::optional<std::string> {
    if (at > size || count > size - at) return std::nullopt;
    return std::string(bytes.substr(at, count));
  };
  read_registrations({.map = unclone::parse_memory_map(bytes), .read = read});
  KernelTypes("\x9f\xeb" + std::string(bytes)).offset_of("", "a");
  unclone::runtimes::read_settings(bytes);
  unclone::agent::check_accounts(bytes);
  unclone::agent::check_hosts(std::string(bytes));
  unclone::agent::check_attributes(bytes);

  const std::vector map = {
      Mapping{0, size, false, false, "/memfd:" UNCLONE_TABLE_NAME " (deleted)"},
      Mapping{size, size + 4096, true}};
  for (const Range& range : read_registrations({.map = map, .read = read}).ranges) {
    if (range.address < size || range.size > size + 4096 - range.address) std::abort();
  }
  return 0;
}
