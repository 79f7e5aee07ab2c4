// The one thread that moves bytes to and from every guest. It lives as long as the process.
// Nothing that runs on it may block.
#pragma once

#include <functional>

namespace boost::asio {
class io_context;
}

namespace unclone {

boost::asio::io_context& io_context();

/// Runs `task` on the thread, and returns when it is done.
void run_on_io_thread(const std::function<void()>& task);

}  // namespace unclone
