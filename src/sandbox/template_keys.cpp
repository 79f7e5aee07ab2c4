#include "sandbox/template_keys.h"

#include "base/text/text.h"
#include "scan/scanner.h"
#include "scan/variables.h"
#include "snapshots/secret_hits.h"
#include "wire/codec.h"

namespace unclone::sandbox {
namespace {

/// Before a Dockerfile's argument among the sealed keys. No variable starts with it.
constexpr char kArgumentMark = '=';

}  // namespace

Result<void> seal_keys(const store::Store& store, catalog::Template& built) {
  std::vector<std::string>& environment = built.content.recipe.environment;
  std::vector<std::string> keys;
  for (std::string& entry : std::exchange(environment, {}))
    (TRY(scan::is_key(entry)) ? keys : environment).push_back(std::move(entry));
  std::vector<std::string>& arguments = built.content.recipe.docker.arguments;
  for (std::string& entry : std::exchange(arguments, {})) {
    if (TRY(scan::is_key(entry))) {
      keys.push_back(kArgumentMark + entry);
    } else {
      arguments.push_back(std::move(entry));
    }
  }
  if (keys.empty()) return {};
  std::string plain = wire::encode(keys);
  built.content.sealed_keys = TRY(store.seal(built.build, Secret::take(plain)));
  return {};
}

Result<catalog::TemplateContent> with_keys(const store::Store& store,
                                           const catalog::Template& built) {
  catalog::TemplateContent content = built.content;
  if (content.sealed_keys.empty()) return content;
  const Secret plain =
      TRY(about("the keys in its environment",
                store.unseal(built.build, std::exchange(content.sealed_keys, {}))));
  for (std::string& key : TRY(wire::decode<std::vector<std::string>>(plain.reveal()))) {
    if (key.starts_with(kArgumentMark)) {
      content.recipe.docker.arguments.push_back(key.substr(1));
    } else {
      content.recipe.environment.push_back(std::move(key));
    }
  }
  return content;
}

Result<void> note_template_keys(snapshots::Snapshot& snapshot,
                                std::span<const std::string> environment) {
  for (const snapshots::IssuedValue& key :
       TRY(snapshots::keys_in(environment, snapshots::GivenAs::variable))) {
    snapshots::note_hit(snapshot, key, "in its template's environment");
    std::string entry = fmt::format("{}={}", key.name, key.value.reveal());
    // First, so that a sandbox's own value of the same name wins.
    snapshot.environment.insert(snapshot.environment.begin(), Secret::take(entry));
  }
  return {};
}

Result<void> check_may_be_public(const image::Recipe& recipe) {
  static constexpr std::string_view kVariableRule = "environment-secret";
  if (!recipe.is_public) return {};
  for (const std::string& entry : recipe.environment) {
    if (!TRY(scan::is_key(entry))) continue;
    const scan::Scanner scanner = TRY(scan::Scanner::compile({.allow = recipe.allowed_secrets}));
    const scan::Report report = TRY(scanner.scan(scan::Image({{0, entry}})));
    if (report.clean() &&
        (report.allowed > 0 || std::ranges::count(recipe.allowed_secrets, kVariableRule) != 0)) {
      continue;
    }
    return fail(Fault::invalid,
                "it is public, so every tenant would have the key in its variable {}; give that at "
                "the create instead, or add \"{}\" to allow_secrets",
                printable(entry.substr(0, entry.find('='))),
                report.findings.empty() ? kVariableRule : report.findings.front().fingerprint);
  }
  return {};
}

}  // namespace unclone::sandbox
