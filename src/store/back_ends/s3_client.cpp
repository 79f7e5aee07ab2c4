#include "store/back_ends/s3_client.h"

#include <curl/curl.h>

#include "base/digest.h"
#include "base/io/wait.h"
#include "store/back_ends/back_end.h"
#include "store/back_ends/s3_xml.h"

namespace unclone::store {
namespace {

using HeaderList = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

HeaderList headers_for(const S3Request& request, const Secret& session_token) {
  HeaderList list(nullptr, curl_slist_free_all);
  const auto add = [&](std::string line) {
    list.reset(curl_slist_append(list.release(), line.c_str()));
    wipe(line);
  };
  // S3 demands this header, and libcurl 7.88 does not add it.
  add("x-amz-content-sha256: " + Digest().add(request.body).finish());
  if (!request.body.empty()) add("Content-Type: application/octet-stream");
  if (request.only_if_absent) add("If-None-Match: *");
  if (!session_token.reveal().empty())
    add(fmt::format("x-amz-security-token: {}", session_token.reveal()));
  return list;
}

void set_secret_option(CURL* curl, CURLoption option, const Secret& secret) {
  std::string text(secret.reveal());
  curl_easy_setopt(curl, option, text.c_str());
  wipe(text);
}

std::size_t on_answer_bytes(const char* bytes, std::size_t /*one*/, std::size_t count, void* to) {
  std::string& body = *static_cast<std::string*>(to);
  if (body.size() + count > kLargestFile) return 0;
  body.append(bytes, count);
  return count;
}

int on_transfer_progress(void*, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return check_interrupted() ? 0 : 1;
}

Fault fault_of_transfer(CURLcode code) {
  switch (code) {
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_WRITE_ERROR:
      return Fault::internal;
    default:
      return Fault::busy;
  }
}

Fault fault_of_answer(long status, std::string_view code) {
  if (status == 404 && code == "NoSuchKey") return Fault::not_found;
  if (status == 401 || status == 403 || code == "ExpiredToken") return Fault::denied;
  if (status == 507 || code == "QuotaExceeded") return Fault::no_space;
  const bool passing = status == 408 || status == 409 || status == 429 || code == "RequestTimeout";
  return passing || (status >= 500 && status != 501) ? Fault::busy : Fault::internal;
}

}  // namespace

S3Client::Handle S3Client::take_handle() {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return {started == CURLE_OK ? curl_easy_init() : nullptr, curl_easy_cleanup};
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  return handle;
}

Result<S3Answer> S3Client::send(const S3Request& request) {
  constexpr std::size_t kMostIdle = 32;
  Handle handle = take_handle();
  if (!handle) return fail(Fault::internal, "libcurl cannot start");
  const Deadline deadline = settings_.patience;
  Result<S3Answer> answer = try_once(request, handle);
  for (Milliseconds pause = 20ms; !answer && answer.error().fault == Fault::busy;
       pause = std::min(2 * pause, 2000ms)) {
    // The jitter keeps parallel requests from all coming back at once.
    const Milliseconds jitter(random_number() % pause.count());
    TRY(back_off(std::min(pause + jitter, deadline.left())));
    if (deadline.passed()) {
      answer = fail(Fault::timeout, "still unavailable after {}: {}",
                    format_duration(settings_.patience), answer.error().message);
    } else {
      answer = try_once(request, handle);
    }
  }
  if (const std::scoped_lock lock(mutex_); idle_.size() < kMostIdle)
    idle_.push_back(std::move(handle));
  if (answer) return answer;
  return fail(answer.error().fault, "S3 at {}: {} {}/{}: {}", settings_.endpoint, request.method,
              settings_.bucket, request.key, answer.error().message);
}

Result<S3Answer> S3Client::try_once(const S3Request& request, const Handle& handle) const {
  TRY(check_interrupted());
  if (settings_.may_change && std::string_view(request.method) != "GET") {
    if (const Result<void> may = settings_.may_change(); !may)
      return fail(Fault::busy, "{}", may.error().message);
  }
  std::string url = fmt::format("{}/{}", settings_.endpoint, settings_.bucket);
  if (!request.key.empty()) url += "/" + request.key;
  if (!request.query.empty()) url += "?" + request.query;
  const HeaderList headers = headers_for(request, settings_.session_token);
  // A stalled try must leave time for others.
  const long stall_seconds = std::clamp<long>(settings_.patience / 4s, 1, 15);
  S3Answer answer;

  CURL* const curl = handle.get();
  curl_easy_reset(curl);
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method);
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  curl_easy_setopt(curl, CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", settings_.region).c_str());
  set_secret_option(curl, CURLOPT_USERNAME, settings_.access_key);
  set_secret_option(curl, CURLOPT_PASSWORD, settings_.secret_key);
  if (!request.body.empty()) {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE,
                     static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data());
  }
  if (request.range) {
    curl_easy_setopt(curl, CURLOPT_RANGE,
                     fmt::format("{}-{}", request.range->offset, request.range->end() - 1).c_str());
  }
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 256L * 1024);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, stall_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1024L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, stall_seconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_answer_bytes);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &answer.body);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_transfer_progress);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);

  if (const CURLcode code = curl_easy_perform(curl); code != CURLE_OK) {
    TRY(check_interrupted());
    return fail(fault_of_transfer(code), "{}", curl_easy_strerror(code));
  }
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
  if (answer.status / 100 == 2 || (answer.status == 412 && request.only_if_absent) ||
      (answer.status == 416 && request.range)) {
    return answer;
  }
  const std::string code = parse_error_code(answer.body);
  return fail(fault_of_answer(answer.status, code), "status {}{}{}", answer.status,
              code.empty() ? "" : " ", code);
}

}  // namespace unclone::store
