#include "delta/stack.h"

#include <algorithm>
#include <array>

#include "base/io/wait.h"
#include "base/text/units.h"

namespace unclone::delta {
namespace {

struct Piece {
  Extent extent;
  const Delta* delta = nullptr;
};

/// `runs` are, for each delta, those to read from it.
Result<void> read_in_order(const Stack& stack, const std::vector<Extents>& runs,
                           const PieceSink& sink) {
  std::vector<Piece> pieces;
  for (std::size_t at = 0; at < runs.size(); ++at) {
    for (const Extent& run : runs[at]) pieces.push_back({run, stack.deltas[at].get()});
  }
  std::ranges::sort(pieces, {}, [](const Piece& piece) { return piece.extent.offset; });
  using Buffer = std::array<char, 256 * kKiB>;
  const auto buffer = std::make_unique_for_overwrite<Buffer>();
  for (const auto& [extent, delta] : pieces) {
    for (std::uint64_t at = extent.offset; at < extent.end(); at += buffer->size()) {
      TRY(check_interrupted());
      const auto room =
          std::span(*buffer).first(std::min<std::uint64_t>(buffer->size(), extent.end() - at));
      if (TRY(delta->file.read_at(at, room)) != room.size())
        return fail(Fault::damaged, "delta {} is cut short", delta->id);
      TRY(sink(at, {room.data(), room.size()}));
    }
  }
  return {};
}

std::vector<Extents> visible_data(const Stack& stack) {
  std::vector<Extents> runs = stack.visible();
  for (std::size_t at = 0; at < runs.size(); ++at)
    runs[at] = overlap(runs[at], stack.deltas[at]->data);
  return runs;
}

}  // namespace

Extents Stack::held() const {
  Extents all;
  for (std::size_t at = deltas.size(); at-- > 0;) all = unite(all, deltas[at]->held);
  return all;
}

std::vector<Extents> Stack::visible() const {
  std::vector<Extents> runs(deltas.size());
  Extents above;
  for (std::size_t at = deltas.size(); at-- > 0;) {
    runs[at] = without(deltas[at]->held, above);
    above = unite(above, deltas[at]->held);
  }
  return runs;
}

std::uint64_t Stack::data_size() const {
  std::uint64_t total = 0;
  for (const Extents& runs : visible_data(*this)) total += length_of(runs);
  return total;
}

std::uint64_t Stack::space() const {
  std::uint64_t total = 0;
  for (const auto& delta : deltas) total += length_of(delta->data);
  return total;
}

Result<void> Stack::for_each(const Extents& runs, const PieceSink& sink) const {
  std::vector<Extents> wanted = visible();
  for (Extents& own : wanted) own = overlap(own, runs);
  return read_in_order(*this, wanted, sink);
}

Result<void> Stack::for_each_nonzero(const PieceSink& sink) const {
  return read_in_order(*this, visible_data(*this), [&](std::uint64_t at, std::string_view bytes) {
    return unclone::for_each_nonzero(at, bytes, sink);
  });
}

Result<void> Stack::copy_to(const Fd& file) const {
  if (deltas.size() == 1) {
    TRY(copy_sparse(deltas.front()->file, file));
  } else {
    TRY(for_each_nonzero(std::bind_front(&Fd::write_at, &file)));
  }
  return file.resize(size());
}

Result<Stack> stack_of_file(Fd file) {
  const Extents whole = {{0, TRY(file.size())}};
  return Stack{{TRY(Delta{.size = whole[0].length, .file = std::move(file)}.finish(whole))}};
}

}  // namespace unclone::delta
