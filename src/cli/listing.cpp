#include "cli/listing.h"

#include "base/text/table.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "cli/terminal.h"

namespace unclone::cli {

namespace {

constexpr std::string_view kSizeSuffix = "_bytes";

std::string cell_of(const Json& item, const char* field) {
  const Json value = item.value(field, Json());
  if (value.is_number_unsigned() && std::string_view(field).ends_with(kSizeSuffix))
    return format_size(value.get<std::uint64_t>());
  return plain(value);
}

Result<int> delete_each(const Targets& targets) {
  const Client client = TRY(Client::connect());
  return act_on_each(targets.ids, [&](const std::string& id) {
    return without_value(
        client.call({"DELETE", {targets.collection, id}, {{"tenant", targets.tenant}}}));
  });
}

}  // namespace

std::string plain(const Json& value) {
  if (value.is_string()) return value;
  if (value.empty()) return "-";
  if (!value.is_structured()) return value.dump();
  std::vector<std::string> parts;
  for (const auto& entry : value.items()) {
    if (!entry.value().is_null())
      parts.push_back((value.is_object() ? entry.key() + '=' : "") + plain(entry.value()));
  }
  return join(parts, " ");
}

Result<int> print_json(Json value) {
  const auto hide_token = [](Json& item) {
    if (item.is_object()) item.erase("access_token");
  };
  hide_token(value);
  if (value.is_array()) std::ranges::for_each(value, hide_token);
  return finish(print(api::to_text(value, 2)));
}

Result<int> print_list(const Json& items, bool as_json, std::initializer_list<const char*> fields) {
  if (as_json) return print_json(items);
  Table table(1);
  for (std::string_view field : fields) {
    if (field.ends_with(kSizeSuffix)) field.remove_suffix(kSizeSuffix.size());
    table.back().emplace_back(field);
  }
  for (const Json& item : items) {
    table.emplace_back();
    for (const char* field : fields) table.back().push_back(cell_of(item, field));
  }
  return finish(print(format_table(table)));
}

Result<int> print_all(std::vector<std::string> path, bool as_json,
                      std::initializer_list<const char*> fields) {
  return print_list(TRY(TRY(Client::connect()).list({"GET", std::move(path)})), as_json, fields);
}

Result<int> print_item(const Json& item, bool as_json, const char* field) {
  if (as_json) return print_json(item);
  return finish(print(printable(plain(item.at(field))) + '\n'));
}

Result<int> act_on_each(const std::vector<std::string>& ids,
                        const std::function<Result<void>(const std::string&)>& act) {
  Result<int> outcome = kSuccess;
  for (const std::string& id : ids) {
    const Result<void> done = act(id);
    if (done) continue;
    if (!outcome) complain(outcome.error().message);
    outcome = Failure(done.error());
    if (done.error().fault == Fault::interrupted) break;
  }
  return outcome;
}

Targets& deletes_from(const Subcommand& command, const char* collection) {
  Targets& targets = command.runs(delete_each);
  targets.collection = collection;
  return targets;
}

}  // namespace unclone::cli
