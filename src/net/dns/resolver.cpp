#include "net/dns/resolver.h"

#include <poll.h>

#include <algorithm>
#include <utility>

#include <boost/asio/ip/udp.hpp>

#include "base/digest.h"
#include "base/io/fd.h"
#include "base/io/file.h"
#include "base/random.h"
#include "base/text/text.h"
#include "net/dns/message.h"
#include "net/plumbing.h"

namespace unclone::net {
namespace {

std::optional<Answer> ask_and_wait(const std::string& server, const Question& question) {
  const boost::asio::ip::udp::endpoint at(boost::asio::ip::make_address(server), kDnsPort);
  const Fd socket(::socket(at.protocol().family(), SOCK_DGRAM | SOCK_CLOEXEC, 0));
  const auto id = static_cast<std::uint16_t>(random_number());
  if (::connect(socket.get(), at.data(), static_cast<socklen_t>(at.size())) != 0 ||
      !socket.write_all(question.for_server(id))) {
    return std::nullopt;
  }
  std::array<char, 4096> reply{};
  pollfd readable{socket.get(), POLLIN, 0};
  for (const Deadline deadline = kServerPatience;
       ::poll(&readable, 1, deadline.poll_timeout()) > 0;) {
    const ssize_t size = ::recv(socket.get(), reply.data(), reply.size(), 0);
    if (size < 0 || deadline.passed()) break;
    if (auto answer = question.read({reply.data(), static_cast<std::size_t>(size)}, id))
      return answer;
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> name_servers_in(const Path& resolv_conf) {
  constexpr std::size_t kMostServers = 3;
  std::string text = read_file(resolv_conf, std::size_t{64} << 10).value_or("");
  std::ranges::replace(text, '\t', ' ');
  std::vector<std::string> servers;
  for (const std::string_view line : split(text, '\n')) {
    const auto fields = split(trim(line), ' ');
    if (fields.size() < 2 || fields[0] != "nameserver" || servers.size() == kMostServers) continue;
    boost::system::error_code code;
    std::ignore = boost::asio::ip::make_address(std::string(fields[1]), code);
    if (!code) servers.emplace_back(fields[1]);
  }
  return servers;
}

Ranges look_up(const Path& resolv_conf, const std::string& name, bool v6) {
  const std::optional<Question> question = Question::about(name, v6);
  if (!question) return {};
  for (const std::string& server : name_servers_in(resolv_conf)) {
    const std::optional<Answer> answer = ask_and_wait(server, *question);
    if (answer && !answer->failed) return answer->addresses;
  }
  return {};
}

Range stand_in_for(const std::string& name) {
  const std::uint16_t number =
      parse_number<std::uint16_t>(Digest().add(name).finish().substr(0, 4), 16).value_or(0);
  std::array<std::uint8_t, 16> bytes = Range::parse(kStandInNetwork)->bytes;
  bytes[2] = static_cast<std::uint8_t>(number >> 8);
  bytes[3] = static_cast<std::uint8_t>(number);
  return Range::of(std::span(bytes).first(4));
}

void Sightings::note(const std::string& name, const Range& address) {
  constexpr std::size_t kMost = 16384;
  const std::scoped_lock lock(mutex_);
  if (seen_.size() == kMost) seen_.clear();
  seen_.insert_or_assign({name, address}, Deadline(24h));
}

bool Sightings::has(const std::string& name, const Range& address) {
  const std::scoped_lock lock(mutex_);
  const auto found = seen_.find({name, address});
  return found != seen_.end() && !found->second.passed();
}

}  // namespace unclone::net
