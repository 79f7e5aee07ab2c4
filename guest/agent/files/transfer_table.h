// Uploads and downloads that are under way. Each holds its file open.
#pragma once

#include <map>

#include "agent/files/new_content.h"

namespace unclone::agent {

class TransferTable {
 public:
  // A request may also be one by itself, which holds nothing.
  Result<wire::Written> answer(const wire::WriteFile& request);
  Result<wire::FileData> answer(const wire::ReadFile& request);
  Result<wire::Done> answer(const wire::EndTransfer& request);

  bool holds(std::uint64_t transfer) const {
    return uploads_.contains(transfer) || downloads_.contains(transfer);
  }
  bool empty() const { return uploads_.empty() && downloads_.empty(); }

 private:
  struct Source {
    Fd file;
    /// When it was opened.
    struct stat status{};
    /// One may write through a mapping, which changes none of the file's times.
    bool has_writer = false;
  };

  static Result<wire::FileData> read(const Source& source, const wire::ReadFile& request);

  std::map<std::uint64_t, std::unique_ptr<NewContent>> uploads_;
  std::map<std::uint64_t, Source> downloads_;
};

/// The transfer that a request is part of, if any.
template <class Request>
std::optional<std::uint64_t> transfer_of(const Request& request) {
  if constexpr (requires { request.upload; }) {
    if (request.upload) return request.upload->transfer;
  } else if constexpr (requires { request.download; }) {
    if (request.download) return request.download->transfer;
  } else if constexpr (requires { request.transfer; }) {
    return request.transfer;
  }
  return std::nullopt;
}

}  // namespace unclone::agent
