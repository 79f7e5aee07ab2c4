// What passes between a build's thread and its client's connection: the upload, and then the log.
#pragma once

#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "api/log.h"
#include "base/progress.h"
#include "http/message.h"

namespace unclone::api::v1 {

class BuildExchange : public std::enable_shared_from_this<BuildExchange> {
 public:
  /// Of the log that the client has not taken yet. Lines past it are left out, and counted.
  static constexpr std::size_t kLargestBacklog = std::size_t{1} << 20;

  std::shared_ptr<http::Sink> sink();
  /// Dropping it calls the build off.
  std::shared_ptr<http::Source> source();

  // The rest is for the build's thread.

  std::stop_token stop() const { return stop_.get_token(); }
  /// Waits for the next piece of the request's body. An empty one is its end.
  Result<std::string> read();
  /// The body has been read to its end, and the response may begin.
  void accept();
  void tell(const std::string& line);
  /// Makes lines of type step and output.
  Progress progress();
  void finish(const std::string& last_line);
  /// Before `accept` the error is the response, and after it the log's last line.
  void finish(const Error& error);

 private:
  class Upload;
  class Log;

  void note_left_out();
  void deliver();

  std::stop_source stop_;
  std::mutex mutex_;
  std::condition_variable_any arrived_;

  std::optional<std::string> piece_;
  bool is_last_ = false;
  /// Asks for the next piece, or after the last one for the response.
  http::Sink::Taken taken_;
  std::optional<Error> refusal_;
  bool accepted_ = false;

  std::string backlog_;
  std::size_t left_out_ = 0;
  bool finished_ = false;
  http::Source::Deliver waiting_;
};

}  // namespace unclone::api::v1
