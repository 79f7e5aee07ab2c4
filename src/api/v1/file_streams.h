// A file's content and changes, between the agent and an HTTP body.
#pragma once

#include "api/v1/call.h"
#include "wire/files.h"

namespace unclone::api::v1 {

/// Reads the first piece before it returns, so that a file which cannot be read is a plain error.
Result<std::shared_ptr<http::Source>> download(const std::shared_ptr<service::Resident>& resident,
                                               const wire::Place& place, std::uint64_t offset);

/// The same, with that piece, which is wire::kMaxData long unless it is all.
std::shared_ptr<http::Source> download(std::shared_ptr<service::Resident> resident,
                                       const wire::ReadFile& read, std::string first);

/// How the name of the file begins in which a long upload is gathered, beside its target.
inline constexpr std::string_view kPartialUpload = ".unclone-upload-";

/// An upload that is cut short leaves the file as it was.
std::shared_ptr<http::Sink> upload(std::shared_ptr<service::Resident> resident, wire::Place place,
                                   std::optional<std::uint32_t> mode,
                                   wire::Attributes attributes = {});

/// Turns changes into a piece of a body. It runs on any thread, and must not block.
using ChangeForm = std::function<void(const Result<wire::Changes>&, const http::Source::Deliver&)>;

/// `opening` once the watch is in place, and then a piece for each batch of changes, up to an
/// error.
Result<std::shared_ptr<http::Source>> watch(const std::shared_ptr<service::Resident>& resident,
                                            const wire::StartWatch& request, std::string opening,
                                            ChangeForm form);

/// The same, as a line of type start, and then a line for each change.
Result<std::shared_ptr<http::Source>> watch(const std::shared_ptr<service::Resident>& resident,
                                            const wire::StartWatch& request);

}  // namespace unclone::api::v1
