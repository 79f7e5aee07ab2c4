#include "vmm/line.h"

#include "base/link.h"

namespace unclone::vmm {
namespace {

class PlainLine final : public Line {
 public:
  explicit PlainLine(Fd connection) : connection_(std::move(connection)) {}

  void listen(Receiver receiver) override {
    link_ = std::make_unique<Link>(
        std::move(connection_), [receiver = std::move(receiver)](std::string_view bytes) {
          return bytes.empty() ? receiver(guest_has_stopped()) : receiver(bytes);
        });
  }
  void send(std::string bytes) override { link_->send(std::move(bytes)); }

 private:
  Fd connection_;
  std::unique_ptr<Link> link_;
};

}  // namespace

std::unique_ptr<Line> line_on(Fd connection) {
  return std::make_unique<PlainLine>(std::move(connection));
}

}  // namespace unclone::vmm
