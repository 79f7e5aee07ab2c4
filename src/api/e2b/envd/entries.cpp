#include "api/e2b/envd/entries.h"

#include <sys/stat.h>

#include "base/text/units.h"

namespace unclone::api::envd {
namespace {

std::string_view type_name(std::uint32_t mode) {
  if (S_ISREG(mode)) return "FILE_TYPE_FILE";
  if (S_ISDIR(mode)) return "FILE_TYPE_DIRECTORY";
  return S_ISLNK(mode) ? "FILE_TYPE_SYMLINK" : "FILE_TYPE_UNSPECIFIED";
}

/// Such as "drwxr-xr-x".
std::string permissions_of(std::uint32_t mode) {
  constexpr std::string_view kTypes = "?pc?d?b?-?l?s???";
  std::string text = kTypes[(mode & S_IFMT) >> 12U] + std::string("rwxrwxrwx");
  for (std::size_t at = 1; at < text.size(); ++at) {
    if ((mode & (01000U >> at)) == 0) text[at] = '-';
  }
  return text;
}

/// A link counts as what it leads to, if that exists.
std::uint32_t mode_at_end(const wire::FileInfo& file) {
  return file.details.link_end_mode != 0 ? file.details.link_end_mode : file.mode;
}

}  // namespace

Json written_json(const wire::FileInfo& file) {
  const wire::FileDetails& details = file.details;
  const std::string name = Path(details.path).filename();
  Json json = {
      {"name", name.empty() ? details.path : name}, {"path", details.path}, {"type", "file"}};
  // The agent's own limit allows fewer. Each key costs time for all before it.
  constexpr std::size_t kMostKeys = 1024;
  for (const auto& [key, value] :
       std::span(details.attributes).first(std::min(details.attributes.size(), kMostKeys)))
    json["metadata"][key] = value;
  return json;
}

Json entry_json(const wire::FileInfo& file) {
  constexpr std::int64_t kYear9999 = 253'402'300'799'000;
  const wire::FileDetails& details = file.details;
  Json json = written_json(file);
  json.update(
      {{"type", type_name(mode_at_end(file))},
       // JavaScript's numbers are too short, so 64 bits go as text.
       {"size", std::to_string(std::min<std::uint64_t>(file.size, INT64_MAX))},
       {"mode", mode_at_end(file) & ACCESSPERMS},
       {"permissions", permissions_of(file.mode)},
       {"owner", details.owner},
       {"group", details.group},
       {"modifiedTime", format_time(std::clamp<std::int64_t>(file.modified_ms, 0, kYear9999))}});
  if (S_ISLNK(file.mode)) {
    json["isSymlink"] = true;
    json["symlinkTarget"] = details.link_end.empty() ? file.link_target : details.link_end;
  }
  return json;
}

Result<std::string> folder_at(const Call& call, const wire::Location& location) {
  const wire::FileInfo file = TRY(call.ask(detailed_stat(location)));
  if (S_ISDIR(mode_at_end(file))) return file.details.path;
  return fail(Fault::invalid, "{} is not a folder", printable(location.path));
}

}  // namespace unclone::api::envd
