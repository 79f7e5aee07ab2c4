// The routes that work on a sandbox's files. Paths are query parameters, so they may be any bytes.
#include "api/v1/files.h"

#include "api/v1/streams/file_streams.h"
#include "api/v1/streams/file_transfers.h"

namespace unclone::api::v1 {
namespace {

template <class Request>
Result<Response> perform(const Call& call, const Request& request) {
  TRY(TRY(call.instance())->call(request));
  return Response();
}

Result<Response> read_content(const Call& call) {
  const auto instance = TRY(call.streaming());
  const wire::Location location = TRY(location_in(call));
  Download content =
      TRY(download(instance, location, TRY(call.number("offset", 0, INT64_MAX / 2)).value_or(0)));
  return Response{
      200,
      {{"Content-Type", "application/octet-stream"}, {"X-Content-Type-Options", "nosniff"}},
      std::move(content.whole),
      std::move(content.source)};
}

Result<Response> write_content(const Call& call) {
  const auto instance = TRY(call.streaming());
  const wire::Location location = TRY(location_in(call));
  const std::optional<std::uint32_t> mode = TRY(mode_in(call));
  return Response{.sink = upload(instance, location, mode)};
}

Result<Response> remove_entry(const Call& call) {
  const wire::Location location = TRY(location_in(call));
  const bool recursive = TRY(call.flag("recursive"));
  return perform(call, wire::RemoveFile{location, recursive});
}

Result<Response> describe_entry(const Call& call) {
  const wire::StatFile request{TRY(location_in(call))};
  return json_response(file_json(TRY(TRY(call.instance())->call(request))));
}

Result<Response> list_entries(const Call& call) {
  const wire::ListFolder request = TRY(read_listing(call));
  const wire::FolderPage page = TRY(TRY(call.instance())->call(request));
  if (page.entries.size() > request.limit)
    return fail(Fault::guest, "the guest listed more than was asked for");
  return json_response(folder_json(page));
}

Result<Response> move_entry(const Call& call) {
  wire::MoveFile request{TRY(location_in(call))};
  request.to = TRY(call.required("to"));
  return perform(call, request);
}

Result<Response> make_directory(const Call& call) {
  wire::MakeFolder request{TRY(location_in(call))};
  request.mode = TRY(mode_in(call));
  return perform(call, request);
}

Result<Response> make_link(const Call& call) {
  wire::MakeLink request{TRY(location_in(call))};
  request.target = TRY(call.required("target"));
  return perform(call, request);
}

Result<Response> watch_entry(const Call& call) {
  wire::StartWatch request{TRY(location_in(call))};
  request.recursive = TRY(call.flag("recursive"));
  return line_stream(TRY(watch(TRY(call.streaming()), request)));
}

}  // namespace

Routes kFileRoutes = {
    {"GET", "/sandboxes/{id}/files", Rank::sandbox, read_content, "path user offset"},
    {"PUT", "/sandboxes/{id}/files", Rank::sandbox, write_content, "path user mode",
     Route::Body::stream},
    {"DELETE", "/sandboxes/{id}/files", Rank::sandbox, remove_entry, "path user recursive"},
    {"GET", "/sandboxes/{id}/files/stat", Rank::sandbox, describe_entry, "path user"},
    {"GET", "/sandboxes/{id}/files/list", Rank::sandbox, list_entries, "path user limit after"},
    {"POST", "/sandboxes/{id}/files/move", Rank::sandbox, move_entry, "path user to"},
    {"POST", "/sandboxes/{id}/files/mkdir", Rank::sandbox, make_directory, "path user mode"},
    {"POST", "/sandboxes/{id}/files/link", Rank::sandbox, make_link, "path user target"},
    {"GET", "/sandboxes/{id}/files/watch", Rank::sandbox, watch_entry, "path user recursive"},
};

}  // namespace unclone::api::v1
