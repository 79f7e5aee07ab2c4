#include "vmm/line.h"

#include "base/io/byte_stream.h"

namespace unclone::vmm {
namespace {

class PlainLine final : public Line {
 public:
  explicit PlainLine(Fd connection) : connection_(std::move(connection)) {}

  void listen(Receiver receiver) override {
    stream_ = std::make_unique<ByteStream>(
        std::move(connection_), [receiver = std::move(receiver)](std::string_view bytes) {
          return bytes.empty() ? receiver(guest_has_stopped()) : receiver(bytes);
        });
  }
  void send(std::string bytes) override { stream_->send(std::move(bytes)); }

 private:
  Fd connection_;
  std::unique_ptr<ByteStream> stream_;
};

}  // namespace

std::unique_ptr<Line> line_on(Fd connection) {
  return std::make_unique<PlainLine>(std::move(connection));
}

}  // namespace unclone::vmm
