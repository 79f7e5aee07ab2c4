// All that a client can send: a request's head, its target, its body, and the fields in that.
// And what a node adds to a request, or answers with.
#include "api/access.h"
#include "api/e2b/filters.h"
#include "api/e2b/network.h"
#include "api/v1/credentials.h"
#include "api/v1/network.h"
#include "api/v1/requests.h"
#include "api/v1/secrets.h"
#include "api/v1/volumes.h"
#include "base/text/base64.h"
#include "base/text/units.h"
#include "http/errors.h"
#include "http/headers.h"
#include "http/parser.h"
#include "http/via.h"
#include "net/range.h"

namespace unclone::api {
namespace {

void read_fields(std::string_view body) {
  const Result<v1::Fields> fields = v1::Fields::parse(body, {"a"});
  if (!fields) return;
  best_effort(fields->text("a"));
  best_effort(fields->number("a", 1, 100));
  best_effort(fields->seconds("a"));
  best_effort(fields->environment("a"));
  best_effort(fields->object("a", {"a"}));
  best_effort(v1::read_labels(*fields, "a"));
  best_effort(v1::read_mounts(*fields, "a", {"name", "host_folder", "path"}));
  if (!v1::Fields::parse(fields->canonical(), {"a"})) std::abort();
}

/// A secret that is accepted has one source, and a value arrives as it was sent.
void check_secrets(const std::string& text) {
  const auto options_in = [](const std::string& secret) {
    return v1::Fields::parse(R"({"secrets":{"a":)" + secret + "}}", {"secrets"})
        .and_then(v1::read_secrets)
        .value_or(std::vector<service::SecretRequest>());
  };
  for (const service::SecretRequest& secret : options_in(text)) {
    const std::array sources = {secret.value.has_value(), secret.generate > 0, secret.inherit};
    if (std::ranges::count(sources, true) != 1) std::abort();
  }
  best_effort(v1::Fields::parse(R"({"credentials":[)" + text + "]}", {"credentials"})
                  .and_then(v1::read_grants));
  best_effort(v1::Fields::parse(R"({"hosts":[")" + text + "}",
                                {"hosts", "methods", "paths", "header", "prefix"})
                  .and_then(v1::read_binding));
  if (text.empty() || text.size() > service::kLargestSecret) return;
  const auto sent = options_in(R"({"value_base64":")" + to_base64(text) + R"("})");
  if (sent.at(0).value.value_or(Secret()).reveal() != text) std::abort();
}

/// `text` is "ALLOWED,...;DENIED,...".
Result<v1::Fields> rules_in(std::string_view text, const char* allow, const char* deny) {
  const std::size_t middle = std::min(text.find(';'), text.size());
  Json rules = {{allow, Json::array()}, {deny, Json::array()}};
  for (const std::string_view entry : split(text.substr(0, middle), ','))
    rules[allow].push_back(entry);
  for (const std::string_view entry : split(text.substr(std::min(middle + 1, text.size())), ','))
    rules[deny].push_back(entry);
  return v1::Fields::from(rules, "the rules", {allow, deny});
}

/// Rules can be sent back as they are shown, and E2B's never deny what they allow.
void check_rules(std::string_view text) {
  if (const auto egress = rules_in(text, "allow", "deny").and_then(v1::read_egress)) {
    const auto shown = v1::Fields::from(v1::egress_json(*egress), "the rules", v1::kEgressFields);
    if (shown.and_then(v1::read_egress) != *egress) std::abort();
  }
  const net::Egress egress =
      e2b::read_rules(rules_in(text, "allowOut", "denyOut").value(), true, true)
          .value_or(std::nullopt)
          .value_or(net::Egress());
  for (const std::string& denied : egress.deny) {
    for (const std::string& allowed : egress.allow) {
      const std::optional<net::Range> out = net::Range::parse(denied);
      const std::optional<net::Range> in = net::Range::parse(allowed);
      if (!out || !in || out->contains(*in) || in->contains(*out)) std::abort();
    }
  }
}

void check_filters(const std::string& text) {
  constexpr std::int64_t kYear9999 = 253'402'300'799'000;
  best_effort(e2b::read_wanted_metadata(text));
  for (const std::string& moment : {text, "2030-01-31T12:00:00" + text, text + "-1-1T0:0:0Z"}) {
    const std::int64_t time =
        std::clamp<std::int64_t>(parse_time(moment).value_or(0), 0, kYear9999);
    if (parse_time(format_time(time)) != time) std::abort();
  }
}

/// Both reach the database, which may refuse odd bytes.
void check_marks_and_ids(const std::string& text) {
  for (const std::string& given :
       {text, text + ".sb_0123456789abcdef", "1.sn_0123456789a" + text}) {
    const std::optional<v1::PageMark> mark = v1::parse_page_mark(given);
    if (mark && (printable(mark->second) != mark->second ||
                 v1::parse_page_mark(v1::format_page_mark(*mark)) != mark)) {
      std::abort();
    }
  }
  for (const std::string& given : {text, "sb-0123456789a" + text}) {
    const Result<SandboxId> id = parse_sandbox_id(given);
    if (id && given != id->text && given != dashed(*id)) std::abort();
  }
}

/// Whatever a stranger's headers say, the next node takes the request for a stranger's.
void check_passed_on(const http::Request& request) {
  http::HeaderList headers = http::end_to_end(request.header_list);
  http::add_via(request, headers);
  std::string head = http::format_head("GET / HTTP/1.1", headers);
  http::Request passed;
  if (!http::RequestParser().read_head(head, passed).value_or(false)) return;
  http::read_via(passed);
  if (passed.from_owner || passed.over_tls || passed.hops != 1 || !passed.address.empty())
    std::abort();
}

void read_request(std::string input) {
  http::RequestParser parser;
  http::Request request;
  if (!parser.read_head(input, request).value_or(false)) return;
  best_effort(parser.read_body(input, request.body));
  check_passed_on(request);
  http::read_via(request);
  // No hops would make it the node's own request.
  if (request.headers.contains("unclone-via") && request.hops == 0) std::abort();
}

/// A request that names a caller, however badly, must not pass for the owner's, which names none.
void check_credentials(const std::string& text) {
  const auto sent = [](const char* header, const std::string& value) {
    http::Request request;
    request.headers = {{header, value}};
    return std::optional<std::string>(credential_of(request));
  };
  if (!sent("authorization", text) || sent("authorization", "bEaReR " + text) != trim(text) ||
      sent("authorization", "Basic " + text) != "" || sent("x-api-key", text) != trim(text)) {
    std::abort();
  }
}

/// A path that is accepted has one spelling, and is not the guest's own.
void check_mount(const std::string& text) {
  const Result<std::string> path = service::check_mount_path(text);
  if (!path) return;
  if (Path(*path).lexically_normal().native() != *path || !Path(*path).has_filename() ||
      (*path + '/').starts_with("/proc/") || service::check_mount_path(*path).value_or("") != *path)
    std::abort();
}

void read_error(const std::string& text) {
  for (const std::string& body :
       {text, R"({"error":)" + text + '}', R"({"error":{"code":)" + text + "}}"})
    std::ignore = http::error_from(Json::parse(body, nullptr, false), 500);
}

}  // namespace
}  // namespace unclone::api

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string text(data, size);
  for (const std::string& request :
       {text, "GET " + text + " HTTP/1.1\r\n\r\n",
        "GET / HTTP/1.1\r\nUnclone-Via: " + text + "\r\n\r\n",
        "PUT / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + text}) {
    unclone::api::read_request(request);
  }
  for (const std::string& body : {text, R"({"a":)" + text + '}'}) unclone::api::read_fields(body);
  unclone::api::check_secrets(text);
  for (const std::string& rules : {text, "10.0.0." + text + ";10.0.0.0/8", "::" + text + ";::/96"})
    unclone::api::check_rules(rules);
  unclone::api::check_filters(text);
  unclone::api::check_marks_and_ids(text);
  unclone::api::check_credentials(text);
  unclone::api::check_mount('/' + text);
  unclone::api::read_error(text);
  if (unclone::from_base64(unclone::to_base64(text)) != text) std::abort();
  if (unclone::from_base64(text).value_or("").size() > size) std::abort();
  return 0;
}
