#include "api/v1/streams/file_streams.h"

#include <array>

#include "api/v1/files.h"

namespace unclone::api::v1 {
namespace {

using Guest = std::shared_ptr<service::Instance>;

/// An upload has another name for a moment. To a watch it is a write, of a file that may be new.
class UploadMask {
 public:
  explicit UploadMask(bool sets_owner) : sets_owner_(sets_owner) {}

  wire::Changes apply(const wire::Changes& changes) {
    using wire::ChangeKind;
    wire::Changes seen;
    for (const wire::Change& change : changes.changes) {
      const std::string name = Path(change.path).filename();
      const bool partial = name.starts_with(wire::kPartialUpload);
      const std::string upload =
          std::exchange(renamed_, partial && change.kind == ChangeKind::renamed ? name : "");
      if (partial) continue;
      const bool uploaded = !upload.empty() && change.kind == ChangeKind::created;
      if (!uploaded || !upload.ends_with(wire::kReplacingUpload)) seen.changes.push_back(change);
      if (uploaded && sets_owner_) seen.changes.push_back({ChangeKind::attributes, change.path});
      if (uploaded) seen.changes.push_back({ChangeKind::written, change.path});
    }
    return seen;
  }

 private:
  bool sets_owner_;
  /// The upload's name, if the last change was its rename.
  std::string renamed_;
};

std::string change_lines(const wire::Changes& changes) {
  constexpr std::array<std::string_view, 6> kTypes = {"created", "written",    "removed",
                                                      "renamed", "attributes", "overflow"};
  std::string lines;
  for (const wire::Change& change : changes.changes) {
    const std::size_t kind = std::min(static_cast<std::size_t>(change.kind), kTypes.size() - 1);
    Json line = {{"type", kTypes.at(kind)}};
    set_bytes(line, "path", change.path);
    lines += to_text(line);
  }
  return lines;
}

class WatchSource final : public http::Source {
 public:
  WatchSource(Guest instance, wire::WatchId id, WatchForm form)
      : instance_(std::move(instance)),
        id_(id),
        opening_(std::move(form.opening)),
        form_(std::move(form.changes)),
        mask_(std::make_shared<UploadMask>(form.uploads_set_owner)) {}
  ~WatchSource() override { instance_->post(wire::StopWatch{id_}, best_effort<wire::Done>); }

  void next(Deliver deliver) override {
    if (!opening_.empty()) return deliver(std::exchange(opening_, {}));
    if (*ended_) return deliver(std::nullopt);
    instance_->post(wire::ReadWatch{id_}, [ended = ended_, mask = mask_, form = form_,
                                           deliver](const Result<wire::Changes>& changes) {
      *ended = !changes;
      form(changes.map(std::bind_front(&UploadMask::apply, mask)), deliver);
    });
  }

 private:
  Guest instance_;
  wire::WatchId id_;
  std::string opening_;
  ChangeForm form_;
  std::shared_ptr<UploadMask> mask_;
  std::shared_ptr<bool> ended_ = std::make_shared<bool>(false);
};

}  // namespace

Result<std::shared_ptr<http::Source>> watch(const Guest& instance, const wire::StartWatch& request,
                                            WatchForm form) {
  const wire::WatchId id = TRY(instance->call(request));
  return std::make_shared<WatchSource>(instance, id, std::move(form));
}

Result<std::shared_ptr<http::Source>> watch(const Guest& instance,
                                            const wire::StartWatch& request) {
  const auto as_lines = [](const Result<wire::Changes>& changes,
                           const http::Source::Deliver& deliver) {
    deliver(changes ? change_lines(*changes) : error_line(changes.error()));
  };
  return watch(instance, request, {to_text({{"type", "start"}}), as_lines});
}

}  // namespace unclone::api::v1
