#include "api/client/client.h"

#include <curl/curl.h>
#include <fcntl.h>

#include "api/client/local_daemon.h"
#include "base/io/wait.h"
#include "base/process/environment.h"
#include "base/text/text.h"
#include "http/errors.h"

namespace unclone::api {
namespace {

/// What libcurl's callbacks work on.
struct Transfer {
  CURL* curl;
  const ApiCall& call;
  std::string received;
  Result<void> outcome;

  long status() const {
    long code = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &code);
    return code;
  }

  static std::size_t write(char* data, std::size_t /*one*/, std::size_t size, Transfer* self) {
    if (self->call.download && self->status() < 300) {
      self->outcome = self->call.download({data, size});
    } else {
      self->received.append(data, size);
    }
    return self->outcome ? size : 0;
  }

  static std::size_t read(char* data, std::size_t /*one*/, std::size_t size, Transfer* self) {
    const Result<std::size_t> filled = self->call.upload({data, size});
    if (!filled) self->outcome = Failure(filled.error());
    return filled.value_or(CURL_READFUNC_ABORT);
  }

  static int tick(Transfer* self, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
    if (self->outcome) self->outcome = self->call.tick ? self->call.tick() : check_interrupted();
    return self->outcome ? 0 : 1;
  }
};

std::string escape(const std::string& text) {
  const std::unique_ptr<char, decltype(&curl_free)> escaped(
      curl_easy_escape(nullptr, text.data(), static_cast<int>(text.size())), curl_free);
  return escaped ? escaped.get() : "";
}

/// Adds the caller's key, and keeps each header to one line.
std::vector<std::string> with_key(std::vector<std::string> lines) {
  if (const auto key = variable("UNCLONE_API_KEY"))
    lines.push_back(fmt::format("Authorization: Bearer {}", trim(*key)));
  for (std::string& line : lines) line.resize(std::min(line.size(), line.find_first_of("\r\n")));
  return lines;
}

using Headers = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

Headers make_headers(const ApiCall& call) {
  std::vector<std::string> lines = call.headers;
  lines.emplace_back("Expect:");
  lines.emplace_back(call.upload ? "Content-Type: application/octet-stream"
                                 : "Content-Type: application/json");
  curl_slist* list = nullptr;
  for (const std::string& line : with_key(lines)) list = curl_slist_append(list, line.c_str());
  return {list, curl_slist_free_all};
}

Result<std::string> body_text(const Json& body) {
  try {
    return body.is_null() ? "" : body.dump();
  } catch (const Json::type_error&) {
    return fail(Fault::invalid, "an argument is not valid UTF-8");
  }
}

}  // namespace

Client::Client(std::string url, Path socket)
    : url_(std::move(url)),
      socket_(std::move(socket)),
      curl_(curl_easy_init(), curl_easy_cleanup) {}

Result<Client> Client::connect() {
  if (variable("UNCLONE_URL")) return find();
  const config::Config config = TRY(config::Config::load());
  TRY(ensure_daemon(config));
  return to_socket(config.socket());
}

Result<Client> Client::find() {
  if (const std::optional<std::string> url = variable("UNCLONE_URL"))
    return Client(url->substr(0, url->find_last_not_of('/') + 1), {});
  return to_socket(TRY(config::Config::load()).socket());
}

std::string Client::url_of(const ApiCall& call) const {
  std::string url = (is_local() ? "http://localhost" : url_) + "/v1";
  for (const std::string& segment : call.path)
    url += '/' + (segment.empty() ? "%20" : escape(segment));
  char separator = '?';
  for (const auto& [name, value] : call.query) {
    if (!value.empty()) url += std::exchange(separator, '&') + name + '=' + escape(value);
  }
  return url;
}

Result<Fd> Client::aim(const ApiCall& call) const {
  CURL* const curl = curl_.get();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url_of(call).c_str());
  curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 30L);
  // A socket's address is short, so its folder is named by a descriptor.
  Fd folder = is_local() ? TRY(Fd::open(socket_.parent_path(), O_PATH)) : Fd();
  if (is_local()) {
    curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH,
                     (folder.proc_path() / socket_.filename()).c_str());
    curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  }
  if (const auto authority = variable("UNCLONE_CA_CERT"))
    curl_easy_setopt(curl, CURLOPT_CAINFO, authority->c_str());
  return folder;
}

Result<Json> Client::call(const ApiCall& call) const {
  CURL* const curl = curl_.get();
  Transfer transfer{curl, call, {}, {}};
  const std::string body = TRY(body_text(call.body));
  const Headers headers = make_headers(call);
  const Fd folder = TRY(aim(call));
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L << 10);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (call.upload) {
    curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(curl, CURLOPT_READFUNCTION, Transfer::read);
    curl_easy_setopt(curl, CURLOPT_READDATA, &transfer);
  } else if (call.method != "GET") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.c_str());
  }
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call.method.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Transfer::write);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, Transfer::tick);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);

  const CURLcode code = curl_easy_perform(curl);
  TRY(transfer.outcome);
  Json answer = transfer.received.empty() ? Json() : Json::parse(transfer.received, nullptr, false);
  if (transfer.status() >= 300 || (code == CURLE_OK && answer.is_discarded()))
    return http::error_from(answer, transfer.status());
  if (code == CURLE_OK) return answer;
  return unreachable(code);
}

Result<std::string> Client::connect_only(const ApiCall& call) const {
  CURL* const curl = curl_.get();
  const Fd folder = TRY(aim(call));
  curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) return unreachable(code);

  const std::string url = url_of(call);
  const std::size_t scheme_end = url.find("://");
  const std::size_t host = scheme_end == std::string::npos ? 0 : scheme_end + 3;
  const std::size_t path = url.find('/', host);
  std::string head = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\n", call.method, url.substr(path),
                                 url.substr(host, path - host));
  for (const std::string& line : with_key(call.headers)) head += line + "\r\n";
  return head + "\r\n";
}

Failure Client::unreachable(int code) const {
  return fail(Fault::internal, "the connection to the daemon at {} failed: {}",
              is_local() ? socket_.string() : "UNCLONE_URL",
              curl_easy_strerror(static_cast<CURLcode>(code)));
}

Result<void> Client::follow(ApiCall call,
                            const std::function<Result<void>(const Json&)>& on_line) const {
  std::string pending;
  call.download = [&](std::string_view bytes) -> Result<void> {
    for (std::size_t end = 0; (end = bytes.find('\n')) != std::string_view::npos;
         bytes.remove_prefix(end + 1)) {
      const Json line =
          Json::parse(std::exchange(pending, {}).append(bytes.substr(0, end)), nullptr, false);
      if (!line.is_object() || line.value("type", "") == "error")
        return http::error_from(line, 200);
      TRY(on_line(line));
    }
    pending += bytes;
    return {};
  };
  TRY(this->call(call));
  return {};
}

Result<Json> Client::list(ApiCall call) const {
  constexpr std::size_t kLongestList = 500'000;
  Json items = Json::array();
  call.query.emplace_back("after", "");
  for (;;) {
    Json page = TRY(this->call(call));
    for (Json& item : page["items"]) items.push_back(std::move(item));
    if (!page["next"].is_string()) return items;
    if (items.size() > kLongestList)
      return fail(Fault::too_large, "the list has more than {} entries", kLongestList);
    call.query.back().second = page["next"];
  }
}

}  // namespace unclone::api
