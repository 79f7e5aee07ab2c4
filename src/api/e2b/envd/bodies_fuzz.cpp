// What E2B's clients send: envelopes, forms, gzip and headers. And what a guest says of a file.
#include "api/e2b/envd/entries.h"
#include "api/e2b/envd/envelope.h"
#include "api/e2b/envd/request_headers.h"
#include "api/e2b/envd/upload/upload_body.h"
#include "base/text/base64.h"
#include "wire/codec.h"

namespace unclone::api::envd {
namespace {

constexpr std::string_view kForm = "multipart/form-data; boundary=b";
constexpr std::string_view kRaw = "application/octet-stream";

/// Each file as its name, a colon, its content and a full stop. Empty for a body that is refused.
std::optional<std::string> files_in(std::string_view type, std::string_view coding,
                                    std::string_view bytes, std::size_t step) {
  Result<UploadBody> body = UploadBody::create(type, coding);
  if (!body) return std::nullopt;
  std::string files;
  bool open = false;
  for (std::size_t at = 0; at <= bytes.size(); at += step) {
    body->feed(std::string(bytes.substr(at, step)), at + step > bytes.size());
    Result<std::optional<Slice>> next = body->next();
    for (; next && *next; next = body->next()) {
      const Slice slice = next->value_or(Slice());
      if (slice.head.has_value() == open) std::abort();
      open = !slice.last;
      files += (slice.head ? slice.head->file_name + ':' : "") + slice.data + (open ? "" : ".");
    }
    if (!next) return std::nullopt;
  }
  if (open) std::abort();
  return files;
}

void check_uploads(const std::string& text) {
  const std::size_t step = 1 + (text.size() % 7);
  const std::string begun = "--b\r\nContent-Disposition: form-data; ";
  for (const std::string& form : {text, begun + text, begun + text + "\r\n\r\nx\r\n--b--"}) {
    if (files_in(kForm, "", form, step) != files_in(kForm, "", form, form.size() + 1)) std::abort();
  }
  if (("\r\n" + text).find("\r\n--b") == std::string::npos &&
      files_in(kForm, "", begun + "filename=f\r\n\r\n" + text + "\r\n--b--", step) !=
          "f:" + text + '.') {
    std::abort();
  }
  files_in("multipart/form-data;" + text, "", text, step);
  files_in(kRaw, "gzip", text, text.size() + 1);
  if (files_in(kRaw, "gzip", Gzip().pack(text, true).value(), 1 + (text.size() / 3)) !=
      ':' + text + '.')
    std::abort();
}

void check_headers(const std::string& text) {
  for (const std::string& credential : {text, "Basic " + text, "Basic " + to_base64(text)}) {
    http::Request request;
    request.headers = {{"authorization", credential},
                       {"connect-timeout-ms", text},
                       {"x-metadata-" + text.substr(0, text.find('=')), text}};
    if (named_user(request).value_or("").find(':') != std::string::npos) std::abort();
    if (timeout_of(request).value_or(std::nullopt).value_or(1ms) <= 0ms) std::abort();
    if (metadata_in(request) && text.find_first_of("\r\n") != std::string::npos) std::abort();
  }
}

/// Listings and events are pasted together from these, so each must be one line of valid JSON.
void check_entry(const std::string& text) {
  const wire::FileInfo named{.mode = static_cast<std::uint32_t>(text.size() << 12U),
                             .link_target = text,
                             .details = {text, text, text, {{text, text}}}};
  const std::string line = to_text(entry_json(wire::decode<wire::FileInfo>(text).value_or(named)));
  if (line.find('\n') != line.size() - 1 || !Json::accept(line)) std::abort();
}

}  // namespace
}  // namespace unclone::api::envd

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  namespace envd = unclone::api::envd;
  const std::string text(data, size);
  if (const auto message = envd::open_envelope(text); message && envd::envelope(*message) != text)
    std::abort();
  if (envd::open_envelope(envd::envelope(text)) != text) std::abort();
  envd::check_uploads(text);
  envd::check_headers(text);
  envd::check_entry(text);
  return 0;
}
