#include "cli/listing.h"

#include "base/text/table.h"
#include "base/text/text.h"
#include "cli/terminal.h"

namespace unclone::cli {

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
  TRY(print(api::to_text(value, 2)));
  return kSuccess;
}

Result<int> print_list(const Json& items, bool as_json, std::initializer_list<const char*> fields) {
  if (as_json) return print_json(items);
  Table table = {{fields.begin(), fields.end()}};
  for (const Json& item : items) {
    table.emplace_back();
    for (const char* field : fields) table.back().push_back(plain(item.value(field, Json())));
  }
  TRY(print(format_table(table)));
  return kSuccess;
}

Result<int> print_item(const Json& item, bool as_json, const char* field) {
  if (as_json) return print_json(item);
  TRY(print(printable(plain(item.at(field))) + '\n'));
  return kSuccess;
}

Result<int> delete_each(const std::string& collection, const std::vector<std::string>& ids,
                        const std::string& tenant) {
  const Client client = TRY(Client::connect());
  Result<int> outcome = kSuccess;
  for (const std::string& id : ids) {
    const Result<Json> removed = client.call({"DELETE", {collection, id}, {{"tenant", tenant}}});
    if (removed) continue;
    if (!outcome) complain(outcome.error().message);
    outcome = Failure(removed.error());
    if (removed.error().fault == Fault::interrupted) break;
  }
  return outcome;
}

}  // namespace unclone::cli
