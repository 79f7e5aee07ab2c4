#include "api/v1/file_streams.h"

#include <array>

#include "wire/processes.h"

namespace unclone::api::v1 {
namespace {

using Guest = std::shared_ptr<service::Resident>;

class FileSource final : public http::Source {
 public:
  FileSource(Guest resident, wire::ReadFile read, std::string first)
      : resident_(std::move(resident)),
        read_(std::move(read)),
        ended_(std::make_shared<bool>(first.size() < read_.length)),
        first_(std::move(first)) {}

  void next(Deliver deliver) override {
    if (!first_.empty()) return deliver(std::exchange(first_, {}));
    if (*ended_) return deliver(std::nullopt);
    read_.offset += read_.length;
    resident_->post(read_, [ended = ended_, deliver](Result<wire::FileData> piece) {
      if (!piece) return deliver(Failure(piece.error()));
      *ended = piece->data.size() < wire::kMaxData;
      deliver(std::move(piece->data));
    });
  }

  Deadline patience() const override { return sandbox::kCallTimeout; }

 private:
  Guest resident_;
  wire::ReadFile read_;
  std::shared_ptr<bool> ended_;
  std::string first_;
};

/// What fits one call is written in place. More goes to a file beside the target, which takes its
/// place at the end.
class FileSink final : public http::Sink {
 public:
  FileSink(Guest resident, wire::Place place, std::optional<std::uint32_t> mode,
           wire::Attributes attributes)
      : resident_(std::move(resident)),
        target_(std::move(place)),
        partial_(target_),
        mode_(mode),
        attributes_(std::move(attributes)) {
    partial_.path =
        Path(target_.path).parent_path() / (std::string(kPartialUpload) + to_hex(random_bytes(8)));
  }

  ~FileSink() override {
    if (offset_ > 0) resident_->post(wire::RemoveFile{partial_}, best_effort<wire::Done>);
  }

  void write(std::string piece, bool last, Taken taken) override {
    pending_ += piece;
    if (!last && pending_.size() < wire::kMaxData) return taken({});
    const auto tell = [taken](const Result<wire::Done>& done) {
      taken(done.map([](wire::Done) {}));
    };
    if (last && offset_ == 0)
      return resident_->post(
          wire::WriteFile{target_, 0, std::exchange(pending_, {}), mode_, attributes_}, tell);

    const wire::WriteFile request{partial_, offset_, std::exchange(pending_, {}), 0600,
                                  last ? attributes_ : wire::Attributes()};
    offset_ += request.data.size();
    if (!last) return resident_->post(request, tell);
    resident_->post(request, [tell, resident = resident_,
                              finish = wire::MoveFile{partial_, target_.path, true, mode_}](
                                 const Result<wire::Done>& done) {
      if (!done) return tell(done);
      resident->post(finish, tell);
    });
  }

 private:
  Guest resident_;
  wire::Place target_;
  wire::Place partial_;
  std::optional<std::uint32_t> mode_;
  wire::Attributes attributes_;
  std::string pending_;
  std::uint64_t offset_ = 0;
};

std::string change_lines(const wire::Changes& changes) {
  constexpr std::array<std::string_view, 6> kTypes = {"created", "written",    "removed",
                                                      "renamed", "attributes", "overflow"};
  std::string lines;
  for (const wire::Change& change : changes.changes) {
    const std::size_t kind = std::min(static_cast<std::size_t>(change.kind), kTypes.size() - 1);
    lines += to_text({{"type", kTypes.at(kind)}, {"path", change.path}});
  }
  return lines;
}

class WatchSource final : public http::Source {
 public:
  WatchSource(Guest resident, wire::WatchId id, std::string opening, ChangeForm form)
      : resident_(std::move(resident)),
        id_(id),
        opening_(std::move(opening)),
        form_(std::move(form)) {}
  ~WatchSource() override { resident_->post(wire::StopWatch{id_}, best_effort<wire::Done>); }

  void next(Deliver deliver) override {
    if (!opening_.empty()) return deliver(std::exchange(opening_, {}));
    if (*ended_) return deliver(std::nullopt);
    resident_->post(wire::ReadWatch{id_},
                    [ended = ended_, form = form_, deliver](const Result<wire::Changes>& changes) {
                      *ended = !changes;
                      form(changes, deliver);
                    });
  }

 private:
  Guest resident_;
  wire::WatchId id_;
  std::string opening_;
  ChangeForm form_;
  std::shared_ptr<bool> ended_ = std::make_shared<bool>(false);
};

}  // namespace

Result<std::shared_ptr<http::Source>> download(const Guest& resident, const wire::Place& place,
                                               std::uint64_t offset) {
  const wire::ReadFile read{place, offset, wire::kMaxData};
  return download(resident, read, TRY(resident->call(read)).data);
}

std::shared_ptr<http::Source> download(Guest resident, const wire::ReadFile& read,
                                       std::string first) {
  return std::make_shared<FileSource>(std::move(resident), read, std::move(first));
}

std::shared_ptr<http::Sink> upload(Guest resident, wire::Place place,
                                   std::optional<std::uint32_t> mode, wire::Attributes attributes) {
  return std::make_shared<FileSink>(std::move(resident), std::move(place), mode,
                                    std::move(attributes));
}

Result<std::shared_ptr<http::Source>> watch(const Guest& resident, const wire::StartWatch& request,
                                            std::string opening, ChangeForm form) {
  const wire::WatchId id = TRY(resident->call(request));
  return std::make_shared<WatchSource>(resident, id, std::move(opening), std::move(form));
}

Result<std::shared_ptr<http::Source>> watch(const Guest& resident,
                                            const wire::StartWatch& request) {
  return watch(resident, request, to_text({{"type", "start"}}),
               [](const Result<wire::Changes>& changes, const http::Source::Deliver& deliver) {
                 deliver(changes ? change_lines(*changes) : error_line(changes.error()));
               });
}

}  // namespace unclone::api::v1
