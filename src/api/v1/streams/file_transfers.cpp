#include "api/v1/streams/file_transfers.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/post.hpp>
#include <boost/container_hash/hash.hpp>

#include "base/io/io_thread.h"
#include "base/random.h"
#include "wire/processes.h"

namespace unclone::api::v1 {
namespace {

/// What the agent holds for an upload or a download. Each call that is under way shares it, so it
/// ends only after the last.
struct Transfer {
  explicit Transfer(std::shared_ptr<service::Instance> guest) : instance(std::move(guest)) {}
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;
  ~Transfer() {
    if (!is_open) return;
    instance->post(wire::EndTransfer{number}, best_effort<wire::Done>);
    if (partial) instance->post(wire::RemoveFile{*partial}, best_effort<wire::Done>);
  }

  const std::shared_ptr<service::Instance> instance;
  const std::uint64_t number = random_number();
  std::atomic<bool> is_open = false;
  /// Where an agent that knows no transfers gathers an upload.
  std::optional<wire::Location> partial;
};

/// Unless the agent vouches that nothing wrote to the file meanwhile, what was sent is read a
/// second time and compared. So a file that only grew passes, and one that was rewritten does not.
// NOLINTNEXTLINE(misc-multiple-inheritance): its callbacks keep it alive
class FileSource final : public http::Source, public std::enable_shared_from_this<FileSource> {
 public:
  FileSource(std::shared_ptr<Transfer> transfer, wire::ReadFile read, std::string first)
      : transfer_(std::move(transfer)),
        read_(std::move(read)),
        start_(read_.offset),
        first_(std::move(first)) {
    read_.download = wire::Download{transfer_->number};
  }

  void next(Deliver deliver) override {
    if (!first_.empty()) return deliver(pass_on({std::exchange(first_, {})}));
    if (ended_) return deliver(std::nullopt);
    // An end that no byte came with may be that of a shorter version, so it must still be the end.
    if (end_) read_.length = std::clamp<std::uint64_t>(*end_ - read_.offset, 1, wire::kMaxData);
    transfer_->instance->post(
        read_, [self = shared_from_this(), deliver](Result<wire::FileData> piece) {
          if (!piece) return deliver(Failure(piece.error()));
          deliver(self->end_ ? self->compare(piece->data) : self->pass_on(*std::move(piece)));
        });
  }

  Deadline patience() const override { return vm::kCallTimeout; }

 private:
  Piece pass_on(wire::FileData piece) {
    boost::hash_combine(sent_, std::hash<std::string>()(piece.data));
    read_.offset += piece.data.size();
    if (piece.data.size() < wire::kMaxData) {
      ended_ = piece.unchanged;
      end_ = std::exchange(read_.offset, start_);
    }
    return std::move(piece.data);
  }

  Piece compare(const std::string& data) {
    boost::hash_combine(found_, std::hash<std::string>()(data));
    read_.offset += wire::kMaxData;
    ended_ = read_.offset > end_;
    if (!ended_ || found_ == sent_) return std::string();
    return fail(Fault::conflict, "the file was rewritten while it was being read");
  }

  std::shared_ptr<Transfer> transfer_;
  wire::ReadFile read_;
  std::uint64_t start_;
  std::string first_;
  /// Known once the first pass is over.
  std::optional<std::uint64_t> end_;
  // The hashes of the two passes.
  std::size_t sent_ = 0;
  std::size_t found_ = 0;
  bool ended_ = false;
};

/// The end of a write, which may come before or after anyone waits for it. Only the I/O thread
/// touches its state.
class WriteEnd : public std::enable_shared_from_this<WriteEnd> {
 public:
  explicit WriteEnd(std::optional<Result<void>> outcome = {}) : outcome_(std::move(outcome)) {}

  void set(Result<void> outcome) {
    boost::asio::post(io_context(), [self = shared_from_this(), outcome = std::move(outcome)] {
      self->outcome_ = outcome;
      self->tell();
    });
  }

  /// `next` never runs within this call, so a caller that goes on from it does not recurse.
  void then(http::Sink::Taken next) {
    boost::asio::post(io_context(), [self = shared_from_this(), next = std::move(next)] {
      self->next_ = next;
      self->tell();
    });
  }

 private:
  void tell() {
    if (outcome_ && next_) std::exchange(next_, nullptr)(*outcome_);
  }

  std::optional<Result<void>> outcome_;
  http::Sink::Taken next_;
};

/// An agent that knows no transfers has tried the content out under another name, so there is room
/// for it. What is short it then writes in place, which keeps the file's links and works in /proc.
void write_in_place(const std::shared_ptr<Transfer>& transfer, wire::WriteFile request,
                    const http::Sink::Taken& taken) {
  transfer->instance->post(wire::RemoveFile{request.location}, best_effort<wire::Done>);
  const wire::Upload upload = std::exchange(request.upload, std::nullopt).value();
  request.location.path = upload.target;
  request.mode = upload.mode;
  transfer->instance->post(
      request, [taken](const Result<wire::Written>& written) { taken(without_value(written)); });
}

void finish_upload(const std::shared_ptr<Transfer>& transfer, const wire::WriteFile& last,
                   const wire::MoveFile& move, const http::Sink::Taken& taken) {
  const auto conclude = [=](const Result<void>& outcome) {
    transfer->is_open = !outcome;
    taken(outcome);
  };
  transfer->instance->post(last, [=](const Result<wire::Written>& written) {
    const Result<void> outcome = without_value(written);
    if (written && written->as_upload) return conclude(outcome);
    if (written && last.offset == 0) return write_in_place(transfer, last, conclude);
    if (written) return transfer->instance->post(move, service::telling(conclude));
    if (last.offset > 0 || written.error().fault == Fault::no_space) return conclude(outcome);
    // A failure does not tell which kind of agent this is, but only the old kind refuses this call.
    transfer->instance->post(wire::EndTransfer{transfer->number},
                             [=](const Result<wire::Done>& end) {
                               if (end || end.error().fault != Fault::invalid)
                                 return conclude(outcome);
                               write_in_place(transfer, last, conclude);
                             });
  });
}

/// One write is under way while the next is gathered.
class FileSink final : public http::Sink {
 public:
  FileSink(std::shared_ptr<service::Instance> instance, wire::Location location,
           std::optional<std::uint32_t> mode, wire::Attributes attributes)
      : transfer_(std::make_shared<Transfer>(std::move(instance))),
        upload_{transfer_->number, location.path, false, mode},
        partial_(std::move(location)),
        attributes_(std::move(attributes)) {
    partial_.path = Path(upload_.target).parent_path() /
                    fmt::format("{}{:016x}", wire::kPartialUpload, upload_.transfer);
    transfer_->partial = partial_;
  }

  void write(std::string piece, bool last, Taken taken) override {
    pending_ += piece;
    if (last) return finish(taken);
    if (pending_.size() < wire::kMaxData) return taken({});
    const auto end = std::make_shared<WriteEnd>();
    // Writes that end within a page cost the guest more.
    wire::WriteFile request = take_request(pending_.size() - (pending_.size() % wire::kMaxData));
    std::exchange(last_write_, end)
        ->then([transfer = transfer_, request = std::move(request), end,
                taken](const Result<void>& before) {
          if (before) {
            transfer->instance->post(request, [end](const Result<wire::Written>& written) {
              end->set(without_value(written));
            });
          }
          taken(before);
        });
  }

 private:
  wire::WriteFile take_request(std::size_t size) {
    transfer_->is_open = true;
    wire::WriteFile request{partial_, offset_, pending_.substr(0, size), 0600, {}, upload_};
    pending_.erase(0, size);
    offset_ += size;
    return request;
  }

  void finish(const Taken& taken) {
    upload_.last = true;
    wire::WriteFile request = take_request(pending_.size());
    request.attributes = attributes_;
    const wire::MoveFile move{partial_, upload_.target, true, upload_.mode};
    last_write_->then([transfer = transfer_, request = std::move(request), move,
                       taken](const Result<void>& before) {
      if (!before) return taken(before);
      finish_upload(transfer, request, move, taken);
    });
  }

  std::shared_ptr<Transfer> transfer_;
  wire::Upload upload_;
  wire::Location partial_;
  wire::Attributes attributes_;
  std::string pending_;
  std::uint64_t offset_ = 0;
  std::shared_ptr<WriteEnd> last_write_ = std::make_shared<WriteEnd>(Result<void>());
};

}  // namespace

Result<Download> download(std::shared_ptr<service::Instance> instance,
                          const wire::Location& location, std::uint64_t offset) {
  const auto transfer = std::make_shared<Transfer>(std::move(instance));
  const wire::ReadFile read{location, offset, wire::kMaxData,
                            wire::Download{transfer->number, true}};
  transfer->is_open = true;
  std::string first = TRY(transfer->instance->call(read)).data;
  transfer->is_open = first.size() >= wire::kMaxData;
  if (!transfer->is_open) return Download{.whole = std::move(first)};
  return Download{.source = std::make_shared<FileSource>(transfer, read, std::move(first))};
}

std::shared_ptr<http::Sink> upload(std::shared_ptr<service::Instance> instance,
                                   wire::Location location, std::optional<std::uint32_t> mode,
                                   wire::Attributes attributes) {
  return std::make_shared<FileSink>(std::move(instance), std::move(location), mode,
                                    std::move(attributes));
}

}  // namespace unclone::api::v1
