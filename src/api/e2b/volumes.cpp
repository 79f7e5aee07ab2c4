// E2B's volumes, and the API for their content, which takes a volume's own token.
#include "api/v1/volumes.h"

#include <sys/stat.h>

#include "api/e2b/routes.h"
#include "api/v1/streams/volume_streams.h"
#include "base/text/units.h"

namespace unclone::api::e2b {
namespace {

using catalog::VolumeRecord;
using volume::Content;

/// The one in the first slot. One that the caller may not see does not exist.
Result<VolumeRecord> visible_volume(const Call& call, const Caller& caller) {
  const catalog::VolumeId id = TRY(catalog::VolumeId::parse(call.slots.at(0)));
  VolumeRecord volume = TRY(call.volumes.get(id));
  if (!caller.sees(volume.tenant) && caller.volume != id) return id.missing();
  return volume;
}

Json volume_summary(const VolumeRecord& volume) {
  return {{"volumeID", volume.id.text}, {"name", volume.name}};
}

Result<Json> volume_with_token(const Call& call, const VolumeRecord& volume) {
  Json json = volume_summary(volume);
  json["token"] = volume_token(call.access, volume.id, call.caller.issuer);
  // Without it, an SDK that lacks E2B_VOLUME_API_URL would send the content to E2B's own service.
  json["domain"] = call.proxy.domain();
  return json;
}

Result<Response> post_volume(const Call& call) {
  TRY(refuse_idempotency_key(call));
  return v1::create_volume(call, call.caller.tenant, TRY(call.body({"name"})), volume_with_token);
}

Result<Response> get_volumes(const Call& call) {
  Json items = Json::array();
  for (const VolumeRecord& volume : TRY(call.volumes.list(call.caller.tenant)))
    items.push_back(volume_summary(volume));
  return json_response(items);
}

Result<Response> get_one_volume(const Call& call) {
  return json_response(TRY(volume_with_token(call, TRY(visible_volume(call, call.caller)))));
}

Result<Response> destroy_volume(const Call& call) {
  return v1::remove_volume(call, TRY(visible_volume(call, call.caller)));
}

template <v1::ContentHandler handle>
Result<Response> on_content(const Call& call) {
  const Caller caller = TRY(identify(call.access, call.request));
  return v1::with_content(call, TRY(visible_volume(call, caller)), handle);
}

/// From the volume's root, with no slash at its end.
Result<Path> content_path(const Call& call) {
  const Path path = (Path("/") / TRY(call.required("path"))).lexically_normal();
  return path.has_filename() ? path : path.parent_path();
}

std::string_view entry_type(std::uint32_t mode) {
  if (S_ISREG(mode)) return "file";
  if (S_ISDIR(mode)) return "directory";
  return S_ISLNK(mode) ? "symlink" : "unknown";
}

Json entry_stat(const Path& path, const volume::Entry& entry) {
  // Files have no owner, and each user of a sandbox sees them as its own. This is E2B's `user`.
  constexpr int kUser = 1000;
  const wire::FileInfo& info = entry.info;
  Json json = {{"name", path.filename().native()},
               {"type", entry_type(info.mode)},
               {"path", path.native()},
               {"size", info.size},
               {"mode", info.mode & ACCESSPERMS},
               {"uid", kUser},
               {"gid", kUser},
               {"atime", format_time(entry.accessed_ms)},
               {"mtime", format_time(info.modified_ms)},
               {"ctime", format_time(entry.changed_ms)}};
  if (S_ISLNK(info.mode)) json["target"] = info.link_target;
  return json;
}

Result<volume::Creation> read_creation(const Call& call) {
  for (const char* const ignored : {"uid", "gid"}) TRY(call.number(ignored, 0, UINT32_MAX));
  const std::optional<std::uint32_t> mode = TRY(call.number("mode", 0, ALLPERMS));
  return volume::Creation{mode, TRY(call.flag("force"))};
}

Result<Response> stat_path(const Call& call, const Content& content) {
  const Path path = TRY(content_path(call));
  return json_response(entry_stat(path, TRY(content.describe(path))));
}

Result<Response> patch_path(const Call& call, const Content& content) {
  const Fields body = TRY(call.body({"uid", "gid", "mode"}));
  for (const char* const ignored : {"uid", "gid"}) TRY(body.number(ignored, 0, UINT32_MAX));
  if (const auto mode = TRY(body.number("mode", 0, ALLPERMS)))
    TRY(content.set_mode(TRY(content_path(call)), *mode));
  return stat_path(call, content);
}

Result<Response> delete_path(const Call& call, const Content& content) {
  TRY(content.remove(TRY(content_path(call)), true));
  return Response();
}

/// The answer has no pages, and a link's target can take 4 KiB of it. So each entry is counted as
/// soon as it is in memory.
struct TreeListing {
  Result<void> add(const Content& content, const Path& folder, std::uint64_t depth) {
    constexpr std::size_t kPageSize = 4000;
    for (std::string after;;) {
      const std::vector<volume::Entry> page = TRY(content.list(folder, after, kPageSize));
      for (const volume::Entry& entry : page) TRY(admit(folder, entry.info));
      for (const volume::Entry& entry : page) {
        const Path path = folder / entry.info.name;
        entries.push_back(entry_stat(path, entry));
        if (depth > 1 && S_ISDIR(entry.info.mode)) TRY(add(content, path, depth - 1));
      }
      if (page.size() < kPageSize) return {};
      after = page.back().info.name;
    }
  }

  Result<void> admit(const Path& folder, const wire::FileInfo& info) {
    constexpr std::size_t kMostEntries = 100'000;
    constexpr std::size_t kMostText = 16 * kMiB;
    text += folder.native().size() + info.name.size() + info.link_target.size();
    if (++count <= kMostEntries && text <= kMostText) return {};
    return fail(Fault::too_large, "the list has more than {} entries, or {} of paths", kMostEntries,
                format_size(kMostText));
  }

  Json entries = Json::array();
  std::size_t count = 0;
  std::size_t text = 0;
};

Result<Response> list_dir(const Call& call, const Content& content) {
  const std::uint64_t depth = TRY(call.number("depth", 1, 64)).value_or(1);
  TreeListing listing;
  TRY(listing.add(content, TRY(content_path(call)), depth));
  return json_response(listing.entries);
}

Result<Response> post_dir(const Call& call, const Content& content) {
  const Path path = TRY(content_path(call));
  TRY(content.make_folder(path, TRY(read_creation(call))));
  return json_response(entry_stat(path, TRY(content.describe(path))), 201);
}

Result<Response> get_file(const Call& call) {
  const VolumeRecord volume = TRY(visible_volume(call, TRY(identify(call.access, call.request))));
  return v1::send_content(call, volume, TRY(content_path(call)), 0);
}

Result<Response> put_file(const Call& call, const Content& content) {
  const Path path = TRY(content_path(call));
  return v1::receive_file(
      TRY(content.write(path, TRY(read_creation(call)))),
      [path](const volume::Entry& entry) { return json_response(entry_stat(path, entry), 201); });
}

}  // namespace

v1::Routes kVolumeRoutes = {
    {"POST", "/volumes", Rank::tenant, post_volume, "", Route::Body::json},
    {"GET", "/volumes", Rank::tenant, get_volumes},
    {"GET", "/volumes/{id}", Rank::tenant, get_one_volume},
    {"DELETE", "/volumes/{id}", Rank::tenant, destroy_volume},
    {"GET", "/volumecontent/{id}/path", Rank::anyone, on_content<stat_path>, "path"},
    {"PATCH", "/volumecontent/{id}/path", Rank::anyone, on_content<patch_path>, "path",
     Route::Body::json},
    {"DELETE", "/volumecontent/{id}/path", Rank::anyone, on_content<delete_path>, "path"},
    {"GET", "/volumecontent/{id}/dir", Rank::anyone, on_content<list_dir>, "path depth"},
    {"POST", "/volumecontent/{id}/dir", Rank::anyone, on_content<post_dir>,
     "path uid gid mode force"},
    {"GET", "/volumecontent/{id}/file", Rank::anyone, get_file, "path"},
    {"PUT", "/volumecontent/{id}/file", Rank::anyone, on_content<put_file>,
     "path uid gid mode force", Route::Body::stream},
};

}  // namespace unclone::api::e2b
