#include "api/v1/streams/process_streams.h"

#include "base/text/base64.h"

namespace unclone::api::v1 {
namespace {

using service::Instance;

Json exit_json(const wire::Exit& exit) {
  return {{"status", exit.status},
          {"signal", exit.signal != 0 ? Json(exit.signal) : Json()},
          {"timed_out", exit.timed_out},
          {"out_of_memory", exit.out_of_memory}};
}

std::string output_lines(const wire::Output& output) {
  std::string lines;
  const auto add = [&](std::string_view type, const std::string& data, std::uint64_t end) {
    if (data.empty()) return;
    // Base64 needs no escaping, and this is the API's hottest path.
    lines += fmt::format(R"({{"type":"{}","offset":{},"data":"{}"}})"
                         "\n",
                         type, end - data.size(), to_base64(data));
  };
  add("stdout", output.out, output.next.out);
  add("stderr", output.err, output.next.err);
  if (output.exit) lines += to_text({{"type", "exit"}, {"exit", exit_json(*output.exit)}});
  return lines;
}

class OutputSource final : public http::Source {
 public:
  OutputSource(std::shared_ptr<Instance> instance, const wire::ReadOutput& first,
               std::string opening, OutputForm form)
      : instance_(std::move(instance)),
        opening_(std::move(opening)),
        form_(std::move(form)),
        position_(std::make_shared<Position>(Position{first})),
        detach_{first.process, first.reader} {}

  ~OutputSource() override { instance_->post(detach_, best_effort<wire::Done>); }

  void next(Deliver deliver) override {
    if (!opening_.empty()) return deliver(std::exchange(opening_, {}));
    if (position_->ended) return deliver(std::nullopt);
    instance_->post(position_->read, [position = position_, form = form_,
                                      deliver](const Result<wire::Output>& output) {
      position->ended = !output || output->exit;
      if (output) position->read.from = output->next;
      deliver(form(output));
    });
  }

 private:
  /// Shared with the call under way, which may outlast the source.
  struct Position {
    wire::ReadOutput read;
    bool ended = false;
  };

  std::shared_ptr<Instance> instance_;
  std::string opening_;
  OutputForm form_;
  std::shared_ptr<Position> position_;
  wire::Detach detach_;
};

class InputSink final : public http::Sink {
 public:
  InputSink(std::shared_ptr<Instance> instance, std::uint32_t process, bool close_at_end)
      : instance_(std::move(instance)), process_(process), close_at_end_(close_at_end) {}

  void write(std::string piece, bool last, Taken taken) override {
    instance_->post(wire::WriteInput{process_, std::move(piece), last && close_at_end_},
                    service::telling(std::move(taken)));
  }

 private:
  std::shared_ptr<Instance> instance_;
  std::uint32_t process_;
  bool close_at_end_;
};

}  // namespace

Json process_json(const wire::ProcessInfo& process) {
  return {{"id", process.id},
          {"pid", process.pid},
          {"command", process.arguments},
          {"user", process.user},
          {"exit", process.exit ? exit_json(*process.exit) : Json()}};
}

std::uint64_t new_reader() {
  return random_number() | 1;
}

std::shared_ptr<http::Source> stream_output(std::shared_ptr<Instance> instance,
                                            const wire::ReadOutput& first, std::string opening,
                                            OutputForm form) {
  return std::make_shared<OutputSource>(std::move(instance), first, std::move(opening),
                                        std::move(form));
}

std::shared_ptr<http::Source> stream_output(std::shared_ptr<Instance> instance,
                                            const wire::ProcessInfo& process, std::uint64_t reader,
                                            wire::Cursor from) {
  return stream_output(std::move(instance), wire::ReadOutput{process.id, reader, from},
                       to_text({{"type", "start"}, {"process", process_json(process)}}),
                       [](const Result<wire::Output>& output) {
                         return output ? output_lines(*output) : error_line(output.error());
                       });
}

std::shared_ptr<http::Sink> stream_input(std::shared_ptr<Instance> instance, std::uint32_t process,
                                         bool close_at_end) {
  return std::make_shared<InputSink>(std::move(instance), process, close_at_end);
}

}  // namespace unclone::api::v1
