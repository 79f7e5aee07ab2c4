// All that an egress policy is made from and judges. A client writes the destinations, a guest the
// DNS question, and whoever owns the name the reply.
#include <cstdlib>

#include "base/bytes.h"
#include "http/headers.h"
#include "net/dns/message.h"
#include "net/filter/policy.h"

namespace unclone::net {
namespace {

void read_destination(const std::string& text) {
  if (const Result<std::string> cidr = parse_range(text); cidr && !Range::parse(*cidr))
    std::abort();
  const Result<std::string> canonical = parse_destination(text);
  if (!canonical) return;
  if (parse_destination(*canonical).value_or("") != *canonical ||
      canonical->find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-_.*:/[]") !=
          std::string::npos) {
    std::abort();
  }

  // A rule holds for what it names, and a denial wins.
  const Policy allowing = Policy::of({.open = false, .allow = {text}}).value();
  const Policy denying = Policy::of({.allow = {text}, .deny = {text}}).value();
  const auto [place, port] = http::split_authority(*canonical);
  if (const std::optional<Range> range = Range::parse(place)) {
    if (!denying.deny.has_address(*range, port)) std::abort();
    return;
  }
  const std::string name = (place.starts_with('*') ? "a" : "") +
                           std::string(place.substr(place.starts_with('*') ? 1 : 0));
  if (!allowing.resolves({&name, 1}) || !denying.deny.has_name(name, port)) std::abort();
  if (port == 0 && denying.resolves({&name, 1})) std::abort();
}

void read_messages(std::string message) {
  const auto question = Question::parse(message);
  if (!question) return;

  // The server must be asked for the very name that the rules judged.
  const auto forwarded = Question::parse(question->for_server(7));
  if (!forwarded || forwarded->name() != question->name()) std::abort();
  if (!question->read(
          question->error(DnsError::refused),
          static_cast<std::uint16_t>((as_unsigned(message)[0] << 8) | as_unsigned(message)[1]))) {
    std::abort();
  }

  // The same bytes as a reply have the right question, and any records.
  const std::size_t size = message.size();
  message.replace(0, 3, {0, 7, static_cast<char>(0x80)});
  if (question->read(message, 7) && question->for_guest(message).size() != size) std::abort();
}

}  // namespace
}  // namespace unclone::net

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string text(data, size);
  // Coverage does not reach into inet_pton, so the fuzzer needs help to get past it.
  for (const char* lead : {"", "203.0.113.", "2001:db8::", "::ffff:203.0.113."}) {
    unclone::net::read_destination(lead + text);
  }
  unclone::net::read_messages(text);
  return 0;
}
