// The routes of volumes. Those of their files have the form of a sandbox's.
#include "api/v1/volumes.h"

#include "api/node_choice.h"
#include "api/v1/files.h"
#include "api/v1/requests.h"
#include "api/v1/streams/volume_streams.h"
#include "base/names.h"

namespace unclone::api::v1 {
namespace {

using catalog::VolumeRecord;
using volume::Content;

Result<VolumeRecord> named_volume(const Call& call) {
  return call.volumes.find(TRY(tenant_in(call)), call.slots.at(0));
}

Result<Json> volume_json(const Call& call, const VolumeRecord& volume) {
  const bool is_here = volume.node == call.node_role.name;
  const Result<std::uint64_t> used =
      call.volumes.open(volume).and_then([](const Content& content) { return content.used(); });
  const Result<void> reachable =
      is_here ? without_value(used) : without_value(redirect_to_volume(call, volume));
  return Json{{"id", volume.id.text},
              {"name", volume.name},
              {"tenant", volume.tenant},
              {"node", volume.node.empty() ? Json() : Json(volume.node)},
              {"size_mib", volume.size / kMiB},
              {"used_bytes", used ? Json(*used) : Json()},
              {"sandboxes", TRY(call.volumes.users(volume))},
              {"created_at", format_time(volume.created)},
              {"problem", reachable ? Json() : Json(reachable.error().message)}};
}

Result<Response> add_volume(const Call& call) {
  const std::string tenant = TRY(tenant_in(call));
  TRY(check_name("a tenant", tenant));
  return create_volume(call, tenant, TRY(call.body({"name", "size_mib"})), volume_json);
}

Result<Response> list_volumes(const Call& call) {
  Json items = Json::array();
  for (const VolumeRecord& volume : TRY(call.volumes.list(call.caller.scope())))
    items.push_back(TRY(volume_json(call, volume)));
  return json_response({{"items", items}});
}

Result<Response> inspect_volume(const Call& call) {
  const VolumeRecord volume = TRY(named_volume(call));
  if (auto elsewhere = redirect_to_volume(call, volume); elsewhere && *elsewhere)
    return **std::move(elsewhere);
  return json_response(TRY(volume_json(call, volume)));
}

Result<Response> resize_volume(const Call& call) {
  const VolumeRecord volume = TRY(named_volume(call));
  const std::optional<std::uint64_t> size = TRY(read_volume_size(TRY(call.body({"size_mib"}))));
  if (!size) return fail(Fault::invalid, "give size_mib");
  if (auto elsewhere = TRY(redirect_to_volume(call, volume))) return *std::move(elsewhere);
  return json_response(TRY(volume_json(call, TRY(call.volumes.resize(volume, *size)))));
}

Result<Response> delete_volume(const Call& call) {
  return remove_volume(call, TRY(named_volume(call)));
}

template <ContentHandler handle>
Result<Response> in_volume(const Call& call) {
  return with_content(call, TRY(named_volume(call)), handle);
}

Result<Response> read_volume_file(const Call& call) {
  const VolumeRecord volume = TRY(named_volume(call));
  const std::uint64_t offset = TRY(call.number("offset", 0, INT64_MAX / 2)).value_or(0);
  return send_content(call, volume, TRY(call.required("path")), offset);
}

Result<Response> write_volume_file(const Call& call, const Content& content) {
  const volume::Creation how{TRY(mode_in(call))};
  return receive_file(TRY(content.write(TRY(call.required("path")), how)));
}

Result<Response> remove_volume_entry(const Call& call, const Content& content) {
  const bool recursive = TRY(call.flag("recursive"));
  TRY(content.remove(TRY(call.required("path")), recursive));
  return Response();
}

Result<Response> describe_volume_entry(const Call& call, const Content& content) {
  return json_response(file_json(TRY(content.describe(TRY(call.required("path")))).info));
}

Result<Response> list_volume_entries(const Call& call, const Content& content) {
  const wire::ListFolder asked = TRY(read_listing(call));
  wire::FolderPage page;
  for (volume::Entry& entry : TRY(content.list(asked.location.path, asked.after, asked.limit + 1)))
    page.entries.push_back(std::move(entry.info));
  page.more = page.entries.size() > asked.limit;
  if (page.more) page.entries.pop_back();
  return json_response(folder_json(page));
}

Result<Response> move_volume_entry(const Call& call, const Content& content) {
  const std::string to = TRY(call.required("to"));
  TRY(content.move(TRY(call.required("path")), to));
  return Response();
}

Result<Response> make_volume_directory(const Call& call, const Content& content) {
  const volume::Creation how{TRY(mode_in(call))};
  TRY(content.make_folder(TRY(call.required("path")), how));
  return Response();
}

Result<Response> make_volume_link(const Call& call, const Content& content) {
  const std::string target = TRY(call.required("target"));
  TRY(content.make_link(TRY(call.required("path")), target));
  return Response();
}

}  // namespace

Routes kVolumeRoutes = {
    {"POST", "/volumes", Rank::tenant, add_volume, "tenant node", Route::Body::json},
    {"GET", "/volumes", Rank::tenant, list_volumes},
    {"GET", "/volumes/{name}", Rank::tenant, inspect_volume, "tenant"},
    {"DELETE", "/volumes/{name}", Rank::tenant, delete_volume, "tenant"},
    {"PUT", "/volumes/{name}/size", Rank::tenant, resize_volume, "tenant", Route::Body::json},
    {"GET", "/volumes/{name}/files", Rank::tenant, read_volume_file, "tenant path offset"},
    {"PUT", "/volumes/{name}/files", Rank::tenant, in_volume<write_volume_file>, "tenant path mode",
     Route::Body::stream},
    {"DELETE", "/volumes/{name}/files", Rank::tenant, in_volume<remove_volume_entry>,
     "tenant path recursive"},
    {"GET", "/volumes/{name}/files/stat", Rank::tenant, in_volume<describe_volume_entry>,
     "tenant path"},
    {"GET", "/volumes/{name}/files/list", Rank::tenant, in_volume<list_volume_entries>,
     "tenant path limit after"},
    {"POST", "/volumes/{name}/files/move", Rank::tenant, in_volume<move_volume_entry>,
     "tenant path to"},
    {"POST", "/volumes/{name}/files/mkdir", Rank::tenant, in_volume<make_volume_directory>,
     "tenant path mode"},
    {"POST", "/volumes/{name}/files/link", Rank::tenant, in_volume<make_volume_link>,
     "tenant path target"},
};

}  // namespace unclone::api::v1
