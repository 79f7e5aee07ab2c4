// The caller's side of the API, for the command line and the benchmark.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "api/json.h"
#include "base/io/fd.h"

namespace unclone::api {

struct ApiCall {
  std::string method;
  /// The segments after /v1. They are escaped here, so they may be any text.
  std::vector<std::string> path;
  /// Entries with an empty value are left out.
  std::vector<std::pair<std::string, std::string>> query;
  Json body;
  std::vector<std::string> headers;
  /// Fills the buffer with the next of a raw body, and returns how much. 0 is the end.
  std::function<Result<std::size_t>(std::span<char>)> upload;
  /// Takes a successful response's body as it comes, instead of having it parsed.
  std::function<Result<void>(std::string_view)> download;
  /// Called at least once a second, and ends the call by failing. By default Ctrl-C does.
  std::function<Result<void>()> tick;
};

/// One connection, for one thread.
class Client {
 public:
  /// To UNCLONE_URL if that is set. Otherwise to the local daemon, which is started if none runs.
  static Result<Client> connect();
  /// The same, but it starts no daemon.
  static Result<Client> find();
  static Client to_socket(const Path& socket) { return {"", socket}; }

  Client another() const { return {url_, socket_}; }
  bool is_local() const { return url_.empty(); }

  /// An error from the daemon keeps its kind and its message.
  Result<Json> call(const ApiCall& call) const;
  /// Passes on each line of a stream. A line of type "error" ends it with that error.
  Result<void> follow(ApiCall call, const std::function<Result<void>(const Json&)>& on_line) const;
  /// The items of every page of a list.
  Result<Json> list(ApiCall call) const;

  /// Only connects, for a call that leaves HTTP. Returns the head of the request, which the caller
  /// is to send through `handle`.
  Result<std::string> connect_only(const ApiCall& call) const;
  /// libcurl's.
  void* handle() const { return curl_.get(); }

 private:
  Client(std::string url, Path socket);
  std::string url_of(const ApiCall& call) const;
  /// Points the handle at the daemon. The result must be kept until it has connected.
  Result<Fd> aim(const ApiCall& call) const;
  Failure unreachable(int code) const;

  std::string url_;
  Path socket_;
  std::unique_ptr<void, void (*)(void*)> curl_;
};

}  // namespace unclone::api
