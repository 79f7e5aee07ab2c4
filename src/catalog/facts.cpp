#include "catalog/facts.h"

namespace unclone::catalog {

Result<std::string> get_fact(Database& database, const std::string& name) {
  const std::vector<std::string> found =
      TRY(database.texts("SELECT value FROM facts WHERE name = $1", {name}));
  return found.empty() ? "" : found.front();
}

Result<void> set_fact(Database& database, const std::string& name, const std::string& value) {
  return database.change("INSERT INTO facts (name, value) VALUES ($1, $2)", {name, value});
}

}  // namespace unclone::catalog
