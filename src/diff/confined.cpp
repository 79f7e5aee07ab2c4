#include "diff/confined.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>

#include "base/io/wait.h"
#include "base/text/text.h"
#include "diff/compare.h"
#include "jail/cell.h"
#include "wire/codec.h"

namespace unclone::diff {
namespace {

struct Order {
  std::vector<std::uint64_t> sizes_of_media;
  Comparison comparison;
  /// If there are any, they are located, and nothing is compared.
  std::vector<Spot> spots;
};

struct Outcome {
  Changes changes;
  /// Empty after a success.
  std::string error;
  bool is_past_limit = false;
  std::vector<Location> locations;
};

/// What the process sends: a medium and the offset of a chunk, or kFinished and the outcome's size.
using Question = std::array<std::uint64_t, 2>;
constexpr std::uint64_t kFinished = UINT64_MAX;

/// Either end of the socket between the two processes.
struct Conversation {
  template <class Byte, class Move>
  Result<void> move_all(std::span<Byte> rest, short event, Move move) const {
    while (!rest.empty()) {
      const ssize_t moved =
          move(socket.get(), rest.data(), rest.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
      if (moved > 0) {
        rest = rest.subspan(moved);
        continue;
      }
      if (moved == 0 || errno != EAGAIN) return fail(Fault::guest, "the comparison ended early");
      std::array watched = {pollfd{socket.get(), event, 0}};
      TRY(wait_for_any(watched, deadline, "the comparison"));
    }
    return {};
  }

  template <class Bytes>
  Result<void> send(const Bytes& bytes) const {
    return move_all(std::span<const std::byte>(std::as_bytes(std::span(bytes))), POLLOUT, ::send);
  }

  template <class Bytes>
  Result<void> receive(Bytes& bytes) const {
    return move_all(std::span<std::byte>(std::as_writable_bytes(std::span(bytes))), POLLIN, ::recv);
  }

  template <class Message>
  Result<Message> receive_message(std::uint64_t size, std::size_t most_elements) const {
    if (size > 2 * kMostPathBytes) return fail(Fault::guest, "a message is too large");
    std::string bytes(size, '\0');
    TRY(receive(bytes));
    Result<Message> message = wire::decode<Message>(bytes, most_elements);
    return message ? std::move(message) : fail(Fault::guest, "a message is malformed");
  }

  template <class Message>
  Result<void> send_message(const Message& message) const {
    const std::string bytes = wire::encode(message);
    TRY(send(Question{kFinished, bytes.size()}));
    return send(bytes);
  }

  Fd socket;
  Deadline deadline = kLongestComparison;
};

/// Reads a stack at any offset.
class StackReader {
 public:
  explicit StackReader(delta::Stack stack) : stack_(std::move(stack)) {
    const std::vector<Extents> visible = stack_.visible();
    for (std::size_t at = 0; at < visible.size(); ++at) {
      for (const Extent& run : overlap(visible[at], stack_.deltas[at]->data))
        pieces_.emplace_back(run, stack_.deltas[at].get());
    }
    std::ranges::sort(pieces_, {}, end_of);
  }

  std::uint64_t size() const { return stack_.size(); }

  Result<void> read(std::uint64_t offset, std::span<char> into) const {
    std::ranges::fill(into, '\0');
    const std::uint64_t end = offset + into.size();
    for (auto piece = std::ranges::upper_bound(pieces_, offset, {}, end_of);
         piece != pieces_.end() && piece->first.offset < end; ++piece) {
      const std::uint64_t from = std::max(offset, piece->first.offset);
      const std::size_t length = std::min(end, piece->first.end()) - from;
      TRY(piece->second->file.read_at(from, into.subspan(from - offset, length)));
    }
    return {};
  }

 private:
  using Piece = std::pair<Extent, const delta::Delta*>;
  static std::uint64_t end_of(const Piece& piece) { return piece.first.end(); }

  delta::Stack stack_;
  std::vector<Piece> pieces_;
};

/// All that either holds, but for what both take from the same delta.
Extents where_they_may_differ(const delta::Stack& one, const delta::Stack& other) {
  const std::vector<Extents> ones = one.visible();
  const std::vector<Extents> others = other.visible();
  Extents runs = unite(one.held(), other.held());
  for (std::size_t at = 0; at < ones.size(); ++at) {
    for (std::size_t there = 0; there < others.size(); ++there) {
      if (one.deltas[at]->id == other.deltas[there]->id)
        runs = without(runs, overlap(ones[at], others[there]));
    }
  }
  return runs;
}

/// The disks and layers of both sides. A layer that both have is there once.
struct Media {
  Result<Root> add(const Files& files) {
    Root root;
    for (const Path& path : files.layers) {
      const auto [layer, is_new] = layers.try_emplace(path, readers.size());
      if (is_new) readers.emplace_back(TRY(delta::stack_of_file(TRY(Fd::open(path, O_RDONLY)))));
      // Where a layer is named twice, the higher one counts.
      std::erase(root.layers, layer->second);
      root.layers.push_back(layer->second);
    }
    if (files.disk.deltas.empty()) return root;
    root.disk = readers.size();
    readers.emplace_back(files.disk);
    return root;
  }

  Result<Outcome> serve(const Conversation& process, std::size_t most_changes) const {
    std::string chunk(Medium::kChunkSize, '\0');
    for (Question question; !process.deadline.passed();) {
      TRY(check_interrupted());
      TRY(process.receive(question));
      const auto [medium, number] = question;
      if (medium == kFinished) return process.receive_message<Outcome>(number, most_changes);
      if (medium >= readers.size() || number >= readers[medium].size())
        return fail(Fault::guest, "the comparison asked for what is on no disk");
      TRY(readers[medium].read(number, chunk));
      TRY(process.send(chunk));
    }
    return fail(Fault::timeout, "timed out waiting for the comparison");
  }

  std::vector<StackReader> readers;
  std::map<Path, std::size_t> layers;
};

Result<Outcome> run_in_cell(const Media& media, Order order, std::size_t most_items,
                            const jail::Settings& confinement) {
  for (const StackReader& reader : media.readers) order.sizes_of_media.push_back(reader.size());
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return fail_errno("make a pair of sockets");
  const Conversation process{Fd(ends[0])};
  Fd far_end(ends[1]);
  const std::vector<Path> files = TRY(jail::own_files());
  const jail::Cell cell = TRY(jail::Cell::start(
      {.arguments = {files.front(), kCompareCommand},
       .descriptors = {{STDIN_FILENO, far_end.get()}}},
      {.folder = "/", .installed = files, .limits = {.memory = 2 * kGiB}}, confinement));
  far_end = Fd();
  TRY(process.send_message(order));
  Outcome outcome = TRY(media.serve(process, most_items));
  if (outcome.error.empty()) return outcome;
  return fail(outcome.is_past_limit ? Fault::conflict : Fault::guest, "{}",
              printable(first_line(outcome.error.substr(0, 400))));
}

Result<Outcome> carry_out(const Order& order, std::span<Medium> media) {
  if (order.spots.empty()) return Outcome{TRY(compare(media, order.comparison))};
  return Outcome{.locations = TRY(locate(media, order.spots))};
}

}  // namespace

Result<Changes> compare_in_cell(const Files& before, const Files& after, const Scope& scope,
                                const jail::Settings& confinement) {
  Media media;
  Order order{
      .comparison = {.may_differ = where_they_may_differ(before.disk, after.disk), .scope = scope}};
  order.comparison.before = TRY(media.add(before));
  order.comparison.after = TRY(media.add(after));
  Changes changes = TRY(run_in_cell(media, std::move(order), scope.most, confinement)).changes;
  const auto is_known = [](const Change& change) { return change.kind <= ChangeKind::removed; };
  if (std::ranges::all_of(changes.items, is_known)) return changes;
  return fail(Fault::guest, "the comparison's answer is malformed");
}

Result<std::vector<Location>> locate_in_cell(const Files& files, std::vector<Spot> spots,
                                             const jail::Settings& confinement) {
  if (spots.empty()) return std::vector<Location>();
  Media media;
  const Root root = TRY(media.add(files));
  for (Spot& spot : spots) {
    spot.medium = spot.medium < files.layers.size() ? media.layers.at(files.layers[spot.medium])
                                                    : root.disk.value_or(0);
  }
  const std::size_t count = spots.size();
  Outcome outcome = TRY(run_in_cell(media, {.spots = std::move(spots)}, count, confinement));
  if (outcome.locations.size() == count) return std::move(outcome.locations);
  return fail(Fault::guest, "the search's answer is malformed");
}

Result<void> serve_comparison() {
  const Conversation daemon{Fd(STDIN_FILENO), Deadline::never()};
  Question opening{};
  TRY(daemon.receive(opening));
  const auto order = TRY(daemon.receive_message<Order>(opening[1], SIZE_MAX));
  std::vector<Medium> media;
  media.reserve(order.sizes_of_media.size());
  for (const std::uint64_t size : order.sizes_of_media) {
    media.emplace_back(size, [&, number = media.size()](std::uint64_t at, std::span<char> chunk) {
      return daemon.send(Question{number, at}).and_then([&] { return daemon.receive(chunk); });
    });
  }
  const Result<Outcome> outcome = carry_out(order, media);
  if (outcome) return daemon.send_message(*outcome);
  return daemon.send_message(Outcome{.error = outcome.error().message,
                                     .is_past_limit = outcome.error().fault == Fault::too_large});
}

}  // namespace unclone::diff
