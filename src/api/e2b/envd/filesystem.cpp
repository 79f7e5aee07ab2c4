// The service filesystem.Filesystem, but for its watches.
#include <sys/stat.h>

#include "api/e2b/envd/entries.h"
#include "base/text/units.h"

namespace unclone::api::envd {
namespace {

Result<wire::Location> location_in(const Call& call, const Fields& body,
                                   std::string_view field = "path") {
  std::string path = TRY(body.text(field)).value_or("");
  return location_of(std::move(path), TRY(call.user()));
}

/// For a call that changes things, where a path that was left out must not mean the home.
Result<wire::Location> named_location_in(const Call& call, const Fields& body,
                                         std::string_view field = "path") {
  if (TRY(body.text(field)).value_or("").empty())
    return fail(Fault::invalid, "{} is missing", field);
  return location_in(call, body, field);
}

Result<Response> entry_response(const Call& call, const wire::Location& location) {
  return json_response({{"entry", entry_json(TRY(call.ask(detailed_stat(location))))}});
}

Result<Response> stat_entry(const Call& call) {
  return entry_response(call, TRY(location_in(call, TRY(call.body({"path"})))));
}

Result<Response> make_folder(const Call& call) {
  const wire::Location location = TRY(named_location_in(call, TRY(call.body({"path"}))));
  if (const auto present = TRY(if_found(folder_at(call, location))))
    return refuse({409, "already_exists", printable(*present) + " exists"}, Style::unary);
  TRY(call.ask(wire::MakeFolder{location}));
  return entry_response(call, location);
}

Result<Response> move_entry(const Call& call) {
  const Fields body = TRY(call.body({"source", "destination"}));
  const wire::Location from = TRY(named_location_in(call, body, "source"));
  const wire::Location to = TRY(named_location_in(call, body, "destination"));
  TRY(call.ask(wire::MoveFile{from, to.path}));
  return entry_response(call, to);
}

Result<Response> remove_entry(const Call& call) {
  const wire::Location location = TRY(named_location_in(call, TRY(call.body({"path"}))));
  TRY(if_found(call.ask(wire::RemoveFile{location, true})));
  return json_response(Json::object());
}

/// Walks a tree in the order of the names, each folder before what is in it. It follows no link.
class Listing {
 public:
  Listing(const Call& call, std::int64_t depth) : call_(&call), depth_(depth) {}

  Result<std::string> of(const wire::Location& root) {
    TRY(open(root, 1));
    std::string entries;
    while (!ahead_.empty()) {
      const Entry entry = std::move(ahead_.back());
      ahead_.pop_back();
      entries += (entries.empty() ? "" : ",") + entry.json;
      if (entry.folder.empty()) continue;
      const Result<void> opened = open(location_of(entry.folder, root.user), entry.level + 1);
      // It may have been removed meanwhile.
      if (!opened && opened.error().fault != Fault::not_found) return Failure(opened.error());
    }
    return R"({"entries":[)" + entries + "]}";
  }

 private:
  struct Entry {
    std::string json;
    /// Its path, if it is to be opened.
    std::string folder;
    std::int64_t level = 0;
  };

  Result<void> open(const wire::Location& location, std::int64_t level) {
    std::vector<Entry> found;
    wire::ListFolder request{location, {}, 10'000, wire::WantedDetails{kMetadataPrefix}};
    for (bool more = true; more;) {
      const wire::FolderPage page = TRY(call_->ask(request));
      for (const wire::FileInfo& file : page.entries) {
        const bool deeper = S_ISDIR(file.mode) && level < depth_;
        found.push_back(
            {to_text(entry_json(file)), deeper ? location.path + '/' + file.name : "", level});
        size_ += found.back().json.size() + found.back().folder.size();
        if (size_ > kLargestListing)
          return fail(Fault::too_large, "the listing is larger than {}; ask for less depth",
                      format_size(kLargestListing));
        request.after = file.name;
      }
      more = page.more && !page.entries.empty();
    }
    ahead_.insert(ahead_.end(), std::make_move_iterator(found.rbegin()),
                  std::make_move_iterator(found.rend()));
    return {};
  }

  const Call* call_;
  std::int64_t depth_;
  /// The next is last.
  std::vector<Entry> ahead_;
  std::size_t size_ = 0;
};

Result<Response> list_folder(const Call& call) {
  const Fields body = TRY(call.body({"path", "depth"}));
  Listing listing(call, TRY(body.number("depth", 0, UINT32_MAX)).value_or(1));
  std::string json = TRY(listing.of(TRY(location_in(call, body))));
  return Response{200, {{"Content-Type", "application/json"}}, std::move(json)};
}

}  // namespace

Routes kFilesystemRoutes = {
    {"POST", "/filesystem.Filesystem/Stat", Style::unary, stat_entry},
    {"POST", "/filesystem.Filesystem/MakeDir", Style::unary, make_folder},
    {"POST", "/filesystem.Filesystem/Move", Style::unary, move_entry},
    {"POST", "/filesystem.Filesystem/Remove", Style::unary, remove_entry},
    {"POST", "/filesystem.Filesystem/ListDir", Style::unary, list_folder},
};

}  // namespace unclone::api::envd
