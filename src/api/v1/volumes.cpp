#include "api/v1/volumes.h"

#include "api/node_choice.h"
#include "api/v1/streams/volume_streams.h"
#include "base/names.h"
#include "fleet/redirect.h"
#include "fleet/volume_placement.h"

namespace unclone::api::v1 {
namespace {

Result<catalog::Mount> read_mount(const Json& entry, Fields::Names known) {
  const Fields fields = TRY(Fields::from(entry, "an entry", known));
  const std::optional<std::string> name = TRY(fields.text("name"));
  const std::optional<std::string> folder = TRY(fields.text("host_folder"));
  if (name.has_value() == folder.has_value())
    return fail(Fault::invalid, "give either the name of a volume or a host_folder");
  if (name) TRY(check_name("a volume", *name));
  if (folder && !folder->starts_with('/'))
    return fail(Fault::invalid, "host_folder must be an absolute path");
  return catalog::Mount{.source = name ? *name : *folder,
                        .path = TRY(fields.text("path")).value_or(""),
                        .read_only = TRY(fields.flag("read_only")).value_or(false)};
}

}  // namespace

Result<std::vector<catalog::Mount>> read_mounts(const Fields& body, std::string_view field,
                                                Fields::Names known) {
  std::vector<catalog::Mount> mounts;
  const Json* const list = body.find(field);
  if (list == nullptr) return mounts;
  if (!list->is_array() || list->size() > service::kMostMounts)
    return fail(Fault::invalid, "{} must be a list of up to {} mounts", field,
                service::kMostMounts);
  for (const Json& entry : *list) mounts.push_back(TRY(about(field, read_mount(entry, known))));
  return mounts;
}

Result<std::optional<std::uint64_t>> read_volume_size(const Fields& body) {
  const auto mebibytes = TRY(body.number("size_mib", 1, service::kLargestVolume / kMiB));
  if (!mebibytes) return std::nullopt;
  return *mebibytes * kMiB;
}

Result<Response> create_volume(const Call& call, const std::string& tenant, const Fields& body,
                               Result<Json> (*view)(const Call&, const catalog::VolumeRecord&)) {
  const std::string name = TRY(body.text("name")).value_or("");
  const std::optional<std::uint64_t> size = TRY(read_volume_size(body));
  std::optional<fleet::Node> node = TRY(wanted_node(call, call.request));
  if (!node && call.node != nullptr && fleet::may_place(*call.node, call.request))
    node = TRY(fleet::choose_volume_node(*call.node, tenant));
  if (node && node->fence != call.node_role.lease) return fleet::redirect_to(*node);
  return json_response(TRY(view(call, TRY(call.volumes.create(tenant, name, size)))), 201);
}

Result<Response> remove_volume(const Call& call, const catalog::VolumeRecord& volume) {
  // One whose node is gone can be removed too.
  if (auto elsewhere = redirect_to_volume(call, volume); elsewhere && *elsewhere)
    return **std::move(elsewhere);
  TRY(call.volumes.remove(volume));
  return Response();
}

Result<Response> with_content(const Call& call, const catalog::VolumeRecord& volume,
                              ContentHandler handle) {
  if (auto elsewhere = TRY(redirect_to_volume(call, volume))) return *std::move(elsewhere);
  return about("volume " + volume.name, handle(call, TRY(call.volumes.open(volume))));
}

Result<Response> send_content(const Call& call, const catalog::VolumeRecord& volume,
                              const std::string& path, std::uint64_t offset) {
  if (auto elsewhere = TRY(redirect_to_volume(call, volume))) return *std::move(elsewhere);
  const volume::Content content = TRY(call.volumes.open(volume));
  auto file = volume::HeldFile::open(TRY(call.volumes.folders.open(volume)), content, path);
  return send_file(TRY(about("volume " + volume.name, std::move(file))), offset);
}

}  // namespace unclone::api::v1
