#include "cli/help/known_names.h"

#include "base/deadline.h"
#include "base/io/file.h"
#include "base/names.h"
#include "cli/client.h"

namespace unclone::cli {
namespace {

Result<Json> list_in_haste(ApiCall call) {
  call.tick = [deadline = Deadline(2s)] {
    return deadline.passed() ? Result<void>(fail(Fault::timeout, "")) : Result<void>();
  };
  return TRY(Client::find()).list(std::move(call));
}

bool could_be_a_local_file(const std::string& typed) {
  return typed.find('/') != std::string::npos ||
         std::ranges::any_of(list_folder(".").value_or(std::vector<std::string>()),
                             [&](const std::string& name) { return name.starts_with(typed); });
}

}  // namespace

std::vector<std::string> known_names(Referent referent, const std::string& typed) {
  const bool in_a_path = referent == Referent::sandbox_path;
  // A shell offers files only where it is given nothing else.
  if (in_a_path && could_be_a_local_file(typed)) return {};
  const ApiCall call = referent == Referent::snapshot
                           ? ApiCall{"GET", {"snapshots"}}
                           : ApiCall{"GET", {"sandboxes"}, {{"limit", "1000"}}};
  std::vector<std::string> found;
  for (const Json& item : list_in_haste(call).value_or(Json::array())) {
    if (!item.value("stored", true)) continue;
    for (const char* const field : {"name", "id"}) {
      const Json value = item.value(field, Json());
      const std::string word = value.is_string() ? value.get<std::string>() : "";
      // The word goes onto a command line as it is.
      if (!word.starts_with(typed) || !check_name("it", word)) continue;
      found.push_back(in_a_path ? word + ':' : word);
      break;
    }
  }
  return found;
}

}  // namespace unclone::cli
