#include "api/e2b/envd/watch/changes.h"

#include <algorithm>
#include <array>

#include "api/e2b/envd/entries.h"
#include "api/v1/streams/file_streams.h"
#include "wire/image.h"

namespace unclone::api::envd {
namespace {

using wire::ChangeKind;

struct Watched {
  std::shared_ptr<service::Instance> instance;
  std::string folder;
  bool with_entries = false;
  EventForm form;
};

Failure changes_lost() {
  return fail(Fault::too_large,
              "the folder changed faster than the watch was read, and changes were lost");
}

/// Makes the events of one answer, and asks for their entries one after another.
class Batch : public std::enable_shared_from_this<Batch> {
 public:
  Batch(std::shared_ptr<Watched> watched, std::vector<wire::Change> changes,
        http::Source::Deliver deliver)
      : watched_(std::move(watched)), changes_(std::move(changes)), deliver_(std::move(deliver)) {}

  void advance() {
    constexpr std::size_t kLargestBatch = std::size_t{4} << 20;
    while (next_ < changes_.size()) {
      if (text_.size() > kLargestBatch) return deliver_(changes_lost());
      const wire::Change& change = changes_[next_];
      if (watched_->with_entries && change.kind != ChangeKind::removed &&
          change.kind != ChangeKind::renamed) {
        return watched_->instance->post(
            detailed_stat({change.path, wire::kRoot}),
            [self = shared_from_this()](const Result<wire::FileInfo>& file) { self->take(file); });
      }
      add(nullptr);
    }
    deliver_(std::move(text_));
  }

 private:
  void take(const Result<wire::FileInfo>& file) {
    ++*watched_->form.progress;
    // The file may have gone since, or its folder have become a file.
    if (!file && file.error().fault != Fault::not_found && file.error().fault != Fault::invalid &&
        file.error().fault != Fault::denied) {
      return deliver_(Failure(file.error()));
    }
    add(file ? &*file : nullptr);
    advance();
  }

  void add(const wire::FileInfo* file) {
    constexpr std::array<std::string_view, 5> kTypes = {"EVENT_TYPE_CREATE", "EVENT_TYPE_WRITE",
                                                        "EVENT_TYPE_REMOVE", "EVENT_TYPE_RENAME",
                                                        "EVENT_TYPE_CHMOD"};
    const wire::Change& change = changes_[next_++];
    Json event = {{"name", Path(change.path).lexically_relative(watched_->folder).native()},
                  {"type", kTypes.at(static_cast<std::size_t>(change.kind))}};
    if (file != nullptr) event["entry"] = entry_json(*file);
    text_ += watched_->form.text_of(event);
  }

  std::shared_ptr<Watched> watched_;
  std::vector<wire::Change> changes_;
  http::Source::Deliver deliver_;
  std::size_t next_ = 0;
  std::string text_;
};

}  // namespace

Result<std::shared_ptr<http::Source>> watch_changes(const Call& call, const EventForm& form) {
  const Fields body = TRY(call.body({"path", "recursive", "includeEntry", "allowNetworkMounts"}));
  // No file system is refused, so there is nothing for it to allow.
  TRY(body.flag("allowNetworkMounts"));
  const bool recursive = TRY(body.flag("recursive")).value_or(false);
  const auto watched = std::make_shared<Watched>();
  watched->with_entries = TRY(body.flag("includeEntry")).value_or(false);
  const std::string path = TRY(body.text("path")).value_or("");
  watched->folder = TRY(folder_at(call, location_of(path, TRY(call.user()))));
  watched->instance = TRY(call.streaming());
  watched->form = form;
  const auto as_events = [watched](const Result<wire::Changes>& changes,
                                   const http::Source::Deliver& deliver) {
    ++*watched->form.progress;
    if (!changes) return deliver(Failure(changes.error()));
    const auto is_loss = [](const wire::Change& one) { return one.kind >= ChangeKind::overflow; };
    if (std::ranges::any_of(changes->changes, is_loss)) return deliver(changes_lost());
    std::make_shared<Batch>(watched, changes->changes, deliver)->advance();
  };
  return v1::watch(watched->instance, wire::StartWatch{{watched->folder, wire::kRoot}, recursive},
                   {.opening = form.opening, .changes = as_events, .uploads_set_owner = true});
}

}  // namespace unclone::api::envd
