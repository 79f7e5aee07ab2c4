#include "base/io/io_thread.h"

#include <csignal>
#include <future>
#include <thread>

#include <boost/asio/dispatch.hpp>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>

namespace unclone {

boost::asio::io_context& io_context() {
  // Never destroyed: the thread runs until the process ends.
  static auto* const context = [] {  // NOLINT(*-avoid-non-const-global-variables)
    auto* const created = new boost::asio::io_context(1);  // NOLINT(*-owning-memory)
    std::thread([created] {
      // A handler must not run in a vforked child, which shares this thread's memory.
      sigset_t all;
      ::sigfillset(&all);
      ::pthread_sigmask(SIG_BLOCK, &all, nullptr);
      const auto keep_running = boost::asio::make_work_guard(*created);
      created->run();
    }).detach();
    return created;
  }();
  return *context;
}

void run_on_io_thread(const std::function<void()>& task) {
  std::packaged_task<void()> packaged(task);
  std::future<void> done = packaged.get_future();
  boost::asio::dispatch(io_context(), [job = std::move(packaged)]() mutable { job(); });
  done.get();
}

}  // namespace unclone
