// Signed requests to one bucket, tried again while they may yet succeed.
#pragma once

#include <memory>
#include <mutex>

#include "base/io/sparse.h"
#include "store/settings.h"

namespace unclone::store {

struct S3Request {
  const char* method = "GET";
  /// Needs no escaping. Empty for the bucket itself.
  std::string key;
  /// Escaped, sorted, and with '=' after every name: libcurl 7.88 signs it as it stands.
  std::string query;
  std::string_view body;
  std::optional<Extent> range;
  bool only_if_absent = false;
};

struct S3Answer {
  long status = 0;
  std::string body;
};

class S3Client {
 public:
  explicit S3Client(S3Settings settings) : settings_(std::move(settings)) {}

  const S3Settings& settings() const { return settings_; }
  /// Returns a success, 412 or 416. Only "NoSuchKey" gives Fault::not_found.
  Result<S3Answer> send(const S3Request& request);

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  /// Fails with Fault::busy if another try may succeed.
  Result<S3Answer> try_once(const S3Request& request, const Handle& handle) const;
  Handle take_handle();

  S3Settings settings_;
  std::mutex mutex_;
  /// Each keeps its connection open.
  std::vector<Handle> idle_;
};

}  // namespace unclone::store
