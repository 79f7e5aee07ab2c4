#include "api/e2b/envd/upload/upload.h"

#include "api/e2b/envd/entries.h"
#include "api/v1/streams/file_transfers.h"

namespace unclone::api::envd {

void Upload::write(std::string piece, bool last, Taken taken) {
  body_.feed(std::move(piece), last);
  advance(taken);
}

/// It calls itself only while a file's sink gathers its next call, which takes a few slices.
void Upload::advance(const Taken& taken) {
  Result<std::optional<Slice>> next = body_.next();
  if (!next) return taken(Failure(next.error()));
  std::optional<Slice>& slice = *next;
  if (!slice) return taken({});
  if (slice->head) {
    if (const Result<void> begun = begin_file(*slice->head); !begun) return taken(begun);
  }
  // Another thread may go on to the next file before this call has returned.
  const std::shared_ptr<http::Sink> file = file_;
  file->write(std::move(slice->data), slice->last,
              [self = shared_from_this(), last = slice->last, taken](const Result<void>& done) {
                if (!done) return taken(done);
                if (last) return self->end_file(taken);
                self->advance(taken);
              });
}

Result<void> Upload::begin_file(const PartHead& head) {
  if (head.field != UploadBody::kField)
    return fail(Fault::invalid, "the form's only field is '{}'", UploadBody::kField);
  if (++files_ > kMostFiles)
    return fail(Fault::too_large, "an upload has up to {} files", kMostFiles);
  if (files_ > 1 && !target_.path.empty())
    return fail(Fault::invalid, "an upload with the parameter 'path' has one file");
  const std::string& path = target_.path.empty() ? head.file_name : target_.path;
  if (path.empty()) return fail(Fault::invalid, "a file needs the parameter 'path', or a filename");
  location_ = location_of(path, target_.user);
  file_ = v1::upload(target_.instance, location_, std::nullopt, target_.metadata);
  return {};
}

void Upload::end_file(const Taken& taken) {
  target_.instance->post(detailed_stat(location_), [self = shared_from_this(),
                                                    taken](const Result<wire::FileInfo>& file) {
    // A program in the sandbox may have taken the file away at once.
    if (!file && file.error().fault != Fault::not_found) return taken(Failure(file.error()));
    const wire::FileInfo known{.details = wire::FileDetails{self->location_.path}};
    self->written_ +=
        (self->written_.empty() ? "" : ",") + to_text(written_json(file.value_or(known)));
    if (self->written_.size() > kLargestListing)
      return taken(
          fail(Fault::too_large, "the list of the files is too long; upload fewer at once"));
    self->advance(taken);
  });
}

void Upload::conclude(const Result<void>& outcome, Response& response) {
  if (outcome) {
    response = {200, {{"Content-Type", "application/json"}}, '[' + written_ + ']'};
  } else {
    const std::optional<Error> death = target_.instance->death();
    response = refuse(death ? not_running(*death) : refusal_of(outcome.error()), Style::upload);
  }
  allow_any_origin(response);
}

}  // namespace unclone::api::envd
