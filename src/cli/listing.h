// Showing what the API returned.
#pragma once

#include "cli/client.h"
#include "cli/subcommand.h"

namespace unclone::cli {

/// A value as a person reads it: text without quotes, an object as "name=value", and null as "-".
std::string plain(const Json& value);

/// Leaves out sandboxes' access tokens, as terminals and the logs of jobs keep what is printed.
Result<int> print_json(Json value);
/// The items as JSON, or else as a table of these fields.
Result<int> print_list(const Json& items, bool as_json, std::initializer_list<const char*> fields);
/// The same for every page of the list at that path.
Result<int> print_all(std::vector<std::string> path, bool as_json,
                      std::initializer_list<const char*> fields);
/// One item as JSON, or else that field alone.
Result<int> print_item(const Json& item, bool as_json, const char* field = "id");

/// The arguments of the commands that list things, or that act on one.
struct Target {
  std::string id;
  bool json = false;
};

/// Goes on past a failure, but not past a stop signal. The last failure is the result.
Result<int> act_on_each(const std::vector<std::string>& ids,
                        const std::function<Result<void>(const std::string&)>& act);

struct Targets {
  std::string collection;
  std::vector<std::string> ids;
  std::string tenant;
};

/// Makes `command` delete items of that collection, each whatever happens to the others.
Targets& deletes_from(const Subcommand& command, const char* collection);

}  // namespace unclone::cli
