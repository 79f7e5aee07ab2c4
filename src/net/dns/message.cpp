#include "net/dns/message.h"

#include <arpa/nameser.h>
#include <resolv.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/text/text.h"

namespace unclone::net {
namespace {

constexpr std::size_t kMostAliases = 16;
constexpr std::size_t kMostAddresses = 256;
constexpr std::uint32_t kLongestLifetime = 24 * 60 * 60;

constexpr unsigned kIsReply = 0x8000;
constexpr unsigned kRecursionAvailable = 0x0080;
/// Recursion desired, authentic data and checking disabled.
constexpr unsigned kGuestsFlags = 0x0130;

std::string words(std::initializer_list<unsigned> values) {
  std::string bytes;
  for (const unsigned value : values) {
    bytes += static_cast<char>(value >> 8);
    bytes += static_cast<char>(value);
  }
  return bytes;
}

/// Parses a message that has one question, and returns that question's bytes.
std::optional<std::string_view> open_message(std::string_view bytes, ns_msg& message) {
  if (bytes.size() < NS_HFIXEDSZ ||
      ::ns_initparse(as_unsigned(bytes), static_cast<int>(bytes.size()), &message) != 0 ||
      ns_msg_count(message, ns_s_qd) != 1 || ::ns_msg_getflag(message, ns_f_opcode) != ns_o_query) {
    return std::nullopt;
  }
  // A first name has nothing before it to point to.
  std::size_t end = NS_HFIXEDSZ;
  for (; end < bytes.size() && bytes[end] != 0; end += 1U + as_unsigned(bytes)[end]) {
    if (as_unsigned(bytes)[end] > NS_MAXLABEL) return std::nullopt;
  }
  return bytes.substr(NS_HFIXEDSZ, end + 1 + NS_QFIXEDSZ - NS_HFIXEDSZ);
}

/// The letters of a name match in either case; its type and class are numbers.
std::string folded(std::string_view section) {
  const std::size_t name_size = section.size() - NS_QFIXEDSZ;
  return to_lower(section.substr(0, name_size)).append(section.substr(name_size));
}

struct Record {
  std::string owner;
  std::uint32_t lifetime = 0;
  std::string alias;
  std::optional<Range> address;
};

std::optional<std::vector<Record>> read_records(ns_msg& message) {
  std::vector<Record> records;
  for (int index = 0; index < ns_msg_count(message, ns_s_an); ++index) {
    ns_rr raw{};
    if (::ns_parserr(&message, ns_s_an, index, &raw) != 0) return std::nullopt;
    Record record{to_lower(raw.name), std::min(raw.ttl, kLongestLifetime)};
    if (raw.type == ns_t_cname) {
      std::array<char, NS_MAXDNAME> target{};
      if (::dn_expand(ns_msg_base(message), ns_msg_end(message), raw.rdata, target.data(),
                      target.size()) <= 1) {
        return std::nullopt;
      }
      record.alias = to_lower(target.data());
    } else if ((raw.type == ns_t_a && raw.rdlength == 4) ||
               (raw.type == ns_t_aaaa && raw.rdlength == 16)) {
      record.address = Range::of({raw.rdata, raw.rdlength});
    } else {
      continue;
    }
    records.push_back(std::move(record));
  }
  return records;
}

/// Records may come in any order.
bool follow(const std::vector<Record>& records, Answer& answer) {
  for (std::size_t next = 0; next < answer.names.size(); ++next) {
    for (const Record& record : records) {
      if (record.owner != answer.names[next]) continue;
      if (!record.address) {
        if (answer.names.size() > kMostAliases) return false;
        answer.names.push_back(record.alias);
      } else if (answer.addresses.size() < kMostAddresses) {
        answer.addresses.push_back(*record.address);
        answer.lifetime = std::max(answer.lifetime, std::chrono::seconds(record.lifetime));
      }
    }
  }
  answer.addresses = outermost(std::move(answer.addresses));
  return true;
}

}  // namespace

std::optional<Question> Question::parse(std::string_view message) {
  ns_msg parsed{};
  ns_rr record{};
  const auto section = open_message(message, parsed);
  if (!section || ::ns_msg_getflag(parsed, ns_f_qr) != 0 ||
      ::ns_parserr(&parsed, ns_s_qd, 0, &record) != 0) {
    return std::nullopt;
  }
  Question question;
  question.id_ = ns_msg_id(parsed);
  question.flags_ = static_cast<std::uint16_t>(::ns_get16(as_unsigned(message) + 2) & kGuestsFlags);
  question.section_ = *section;
  question.name_ = to_lower(record.name);
  // A dot inside a label comes escaped, and would pass for the end of one.
  question.ordinary_ = record.rr_class == ns_c_in && record.type != ns_t_axfr &&
                       record.type != ns_t_ixfr && question.name_.find('\\') == std::string::npos;
  if (::ns_parserr(&parsed, ns_s_ar, 0, &record) == 0 && record.type == ns_t_opt) {
    question.datagram_size_ = std::clamp<std::uint16_t>(record.rr_class, NS_PACKETSZ, 1232);
    question.wants_signatures_ = (record.ttl & NS_OPT_DNSSEC_OK) != 0;
  }
  return question;
}

std::optional<Question> Question::about(const std::string& name, bool v6) {
  constexpr unsigned kRecursionDesired = 0x0100;
  std::string packed(NS_MAXCDNAME, '\0');
  const int size = ::dn_comp(name.c_str(), as_writable(packed), NS_MAXCDNAME, nullptr, nullptr);
  if (size < 0) return std::nullopt;
  packed.resize(static_cast<std::size_t>(size));
  return parse(words({0, kRecursionDesired, 1, 0, 0, 1}) + packed +
               words({v6 ? ns_t_aaaa : ns_t_a, ns_c_in}) + '\0' + words({ns_t_opt, 1232, 0, 0, 0}));
}

std::string Question::for_server(std::uint16_t id) const {
  const bool extended = datagram_size_ != 0;
  std::string message = words({id, flags_, 1, 0, 0, extended ? 1U : 0U}) + folded(section_);
  if (!extended) return message;
  return message + '\0' +
         words({ns_t_opt, datagram_size_, 0, wants_signatures_ ? NS_OPT_DNSSEC_OK : 0U, 0});
}

std::optional<Answer> Question::read(std::string_view reply, std::uint16_t id) const {
  ns_msg parsed{};
  const auto section = open_message(reply, parsed);
  if (!section || ns_msg_id(parsed) != id || ::ns_msg_getflag(parsed, ns_f_qr) == 0 ||
      folded(*section) != folded(section_)) {
    return std::nullopt;
  }
  const int code = ::ns_msg_getflag(parsed, ns_f_rcode);
  Answer answer{.names = {name_},
                .failed = code == ns_r_servfail || code == ns_r_refused,
                .is_missing = code == ns_r_nxdomain};
  const auto records = read_records(parsed);
  if (!records || !follow(*records, answer)) answer.failed = true;
  return answer;
}

std::string Question::for_guest(std::string reply) const {
  reply.replace(0, 2, words({id_}));
  reply.replace(NS_HFIXEDSZ, section_.size(), section_);
  return reply;
}

bool Question::wants_ipv4() const {
  return section_.ends_with(words({ns_t_a, ns_c_in}));
}

std::string Question::made_up(const std::optional<Range>& address) const {
  constexpr unsigned kTheQuestionsName = 0xc000 | NS_HFIXEDSZ;
  constexpr unsigned kSeconds = 60;
  std::string reply = error(DnsError::none);
  if (!address) return reply;
  reply.replace(6, 2, words({1}));
  return (reply + words({kTheQuestionsName, ns_t_a, ns_c_in, 0, kSeconds, 4}))
      .append(bytes_of(address->bytes).substr(0, 4));
}

std::string Question::error(DnsError code) const {
  constexpr unsigned kAuthentic = 0x0020;
  const unsigned flags =
      kIsReply | kRecursionAvailable | (flags_ & ~kAuthentic) | static_cast<unsigned>(code);
  return words({id_, flags, 1, 0, 0, 0}) + section_;
}

}  // namespace unclone::net
