#include "api/v1/files.h"

#include <sys/stat.h>

#include "api/v1/views.h"
#include "base/text/base64.h"
#include "base/text/unicode.h"

namespace unclone::api::v1 {

Result<wire::Location> location_in(const Call& call) {
  std::string path = TRY(call.required("path"));
  return wire::Location{std::move(path), call.query("user").value_or("")};
}

Result<std::optional<std::uint32_t>> mode_in(const Call& call) {
  const std::optional<std::string> text = call.query("mode");
  if (!text) return std::nullopt;
  const std::optional<std::uint32_t> mode = parse_number<std::uint32_t>(*text, 8);
  if (mode && *mode <= ALLPERMS) return mode;
  return fail(Fault::invalid, "mode must be in octal, such as 0644");
}

Result<wire::ListFolder> read_listing(const Call& call) {
  wire::ListFolder request{TRY(location_in(call))};
  const std::optional<std::string> after = from_base64(call.query("after").value_or(""));
  if (!after) return fail(Fault::invalid, "after must be the 'next' of an earlier page");
  request.after = *after;
  request.limit = TRY(call.number("limit", 1, 10'000)).value_or(1000);
  return request;
}

void set_bytes(Json& json, const std::string& name, const std::string& bytes) {
  json[name] = bytes;
  if (!is_utf8(bytes)) json[name + "_base64"] = to_base64(bytes);
}

Json file_json(const wire::FileInfo& file) {
  constexpr std::int64_t kYear9999 = 253'402'300'799'000;
  Json json = {
      {"type", type_of(file.mode)},
      {"size", file.size},
      {"mode", fmt::format("{:04o}", file.mode & ALLPERMS)},
      {"uid", file.uid},
      {"gid", file.gid},
      {"modified_at", format_time(std::clamp<std::int64_t>(file.modified_ms, 0, kYear9999))}};
  set_bytes(json, "name", file.name);
  if (S_ISLNK(file.mode)) set_bytes(json, "target", file.link_target);
  if (!file.problem.empty()) json["problem"] = file.problem;
  return json;
}

Json folder_json(const wire::FolderPage& page) {
  Json json = {{"items", Json::array()}, {"next", nullptr}};
  for (const wire::FileInfo& file : page.entries) json["items"].push_back(file_json(file));
  if (page.more && !page.entries.empty()) json["next"] = to_base64(page.entries.back().name);
  return json;
}

}  // namespace unclone::api::v1
