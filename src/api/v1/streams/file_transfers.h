// A file's content, between the agent and an HTTP body.
#pragma once

#include "api/v1/call.h"
#include "service/state/instance.h"
#include "wire/files.h"

namespace unclone::api::v1 {

/// One version of a file. If that cannot be had, the source ends with an error.
struct Download {
  /// All of it, if there is no source.
  std::string whole;
  std::shared_ptr<http::Source> source;
};

/// Reads the first piece before it returns, so that a file which cannot be read is a plain error.
Result<Download> download(std::shared_ptr<service::Instance> instance,
                          const wire::Location& location, std::uint64_t offset);

/// An upload that fails or is cut short leaves the file as it was.
std::shared_ptr<http::Sink> upload(std::shared_ptr<service::Instance> instance,
                                   wire::Location location, std::optional<std::uint32_t> mode,
                                   wire::Attributes attributes = {});

}  // namespace unclone::api::v1
