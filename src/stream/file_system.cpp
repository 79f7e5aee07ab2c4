#include "stream/file_system.h"

#define FUSE_USE_VERSION 35  // NOLINT(*-macro-to-enum)
#include <fuse3/fuse_lowlevel.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "stream/message.h"
#include "stream/runs.h"

namespace unclone::stream {
namespace {

constexpr fuse_ino_t kFileNode = FUSE_ROOT_ID + 1;
constexpr double kValidSeconds = 1e9;
/// A page that the kernel lacks is a sign that it lacks the neighbours too.
constexpr std::uint64_t kNeighbourhood = 128 * kKiB;

}  // namespace

struct FileSystem::Requests {
  static FileSystem& of(fuse_req_t request) {
    return *static_cast<FileSystem*>(fuse_req_userdata(request));
  }

  static struct stat attributes(fuse_req_t request, fuse_ino_t node) {
    struct stat status{};
    status.st_ino = node;
    status.st_mode = node == kFileNode ? S_IFREG | 0600 : S_IFDIR | 0500;
    status.st_nlink = 1;
    status.st_uid = ::geteuid();
    status.st_gid = ::getegid();
    if (node == kFileNode) {
      status.st_size = static_cast<off_t>(of(request).image_->size());
      status.st_blocks = static_cast<blkcnt_t>(of(request).image_->total() / S_BLKSIZE);
    }
    return status;
  }

  static void init(void* /*self*/, fuse_conn_info* connection) {
    connection->want &= FUSE_CAP_ASYNC_READ;
    connection->max_readahead = 0;
    // Reads that wait for the store count against this limit, and must not hold up the others.
    connection->max_background = 256;
    connection->congestion_threshold = 256;
  }

  static void lookup(fuse_req_t request, fuse_ino_t /*parent*/, const char* name) {
    if (name != of(request).options_.name) return refuse(request, ENOENT);
    const fuse_entry_param entry{.ino = kFileNode,
                                 .attr = attributes(request, kFileNode),
                                 .attr_timeout = kValidSeconds,
                                 .entry_timeout = kValidSeconds};
    fuse_reply_entry(request, &entry);
  }

  static void getattr(fuse_req_t request, fuse_ino_t node, fuse_file_info* /*file*/) {
    const struct stat status = attributes(request, node);
    fuse_reply_attr(request, &status, kValidSeconds);
  }

  static void open(fuse_req_t request, fuse_ino_t /*node*/, fuse_file_info* file) {
    FileSystem& self = of(request);
    file->keep_cache = 1;
    if ((file->flags & O_ACCMODE) != O_RDONLY && self.options_.refuse_shared_mappings) {
      file->direct_io = 1;
    }
    if (fuse_reply_open(request, file) == 0) ++self.open_files_;
  }

  static void release(fuse_req_t request, fuse_ino_t /*node*/, fuse_file_info* /*file*/) {
    --of(request).open_files_;
    fuse_reply_err(request, 0);
  }

  static void read(fuse_req_t request, fuse_ino_t /*node*/, std::size_t size, off_t offset,
                   fuse_file_info* file) {
    FileSystem& self = of(request);
    const Extent extent =
        overlap({static_cast<std::uint64_t>(offset), size}, {0, self.image_->size()});
    // Only reads that bypass the page cache name a lock owner.
    const bool for_cache = file->lock_owner == 0;
    const Extent gap = self.image_->first_gap(extent);
    if (gap.length != 0 && for_cache && self.cache_.decline(extent, gap)) {
      return refuse(request, EIO);
    }
    // The server's own advice comes back as reads too, and must not lead to more advice.
    const bool is_miss = gap.length == 0 && for_cache && extent.length == kPageSize &&
                         !is_own_thread(fuse_req_ctx(request)->pid);
    self.fetcher_.demand(extent, [request, extent](const Result<void>& outcome) {
      answer_read(request, outcome.and_then([&] { return of(request).image_->read(extent); }));
    });
    if (!is_miss) return;
    for (const Extent& run : self.image_->readable(widen(extent, kNeighbourhood))) {
      self.cache_.fill(run);
    }
  }

  static bool is_own_thread(pid_t thread) { return ::tgkill(::getpid(), thread, 0) == 0; }

  static void answer_read(fuse_req_t request, const Result<std::string>& bytes) {
    if (bytes) {
      fuse_reply_buf(request, bytes->data(), bytes->size());
      return;
    }
    {
      const std::scoped_lock lock(of(request).failure_mutex_);
      ++of(request).failed_reads_;
      of(request).failure_ = bytes.error();
    }
    refuse(request, EIO);
  }

  static void lseek(fuse_req_t request, fuse_ino_t /*node*/, off_t offset, int whence,
                    fuse_file_info* /*file*/) {
    const Image& image = *of(request).image_;
    const auto start = static_cast<std::uint64_t>(offset);
    const std::uint64_t found = image.seek(start, whence == SEEK_DATA);
    if ((whence == SEEK_DATA ? found : start) >= image.size()) return refuse(request, ENXIO);
    fuse_reply_lseek(request, static_cast<off_t>(found));
  }

  static void getxattr(fuse_req_t request, fuse_ino_t /*node*/, const char* name,
                       std::size_t room) {
    FileSystem& self = of(request);
    std::string value;
    if (std::string_view(name) == kStatusAttribute) {
      const std::scoped_lock lock(self.failure_mutex_);
      value = encode(
          Status{self.image_->arrived(), self.image_->total(), self.failed_reads_, self.failure_});
    } else if (std::string_view(name) == "security.capability") {
      // write() changes the shared page cache before the server can refuse it. But first the kernel
      // must remove a file's capabilities, and that is refused. This is an empty set of them.
      value = std::string("\0\0\0\2", 4) + std::string(16, '\0');
    } else {
      return refuse(request, ENODATA);
    }
    if (room == 0) {
      fuse_reply_xattr(request, value.size());
    } else if (room < value.size()) {
      refuse(request, ERANGE);
    } else {
      fuse_reply_buf(request, value.data(), value.size());
    }
  }

  static void refuse(fuse_req_t request, int error_number) {
    fuse_reply_err(request, error_number);
  }

  template <class... Ignored>
  static void refuse_change(fuse_req_t request, Ignored... /*ignored*/) {
    refuse(request, EROFS);
  }

  static fuse_lowlevel_ops table() {
    // With no `flush`, the kernel stops asking at each close.
    return {.init = init,
            .lookup = lookup,
            .getattr = getattr,
            .setattr = refuse_change,
            .open = open,
            .read = read,
            .write = refuse_change,
            .release = release,
            .getxattr = getxattr,
            .removexattr = refuse_change,
            .lseek = lseek};
  }
};

FileSystem::FileSystem(Options options, Source source, std::unique_ptr<Image> image)
    : options_(std::move(options)),
      image_(std::move(image)),
      cache_(image_->size()),
      fetcher_(std::move(source), *image_, [this](Extent run) { cache_.fill(run); }) {}

Result<void> FileSystem::attach(Fd device) {
  std::string program = "unclone";
  std::array<char*, 2> words{program.data(), nullptr};
  fuse_args arguments{1, words.data(), 0};
  const fuse_lowlevel_ops operations = Requests::table();
  session_ = fuse_session_new(&arguments, &operations, sizeof operations, this);
  fuse_opt_free_args(&arguments);
  // This form of path tells libfuse that the mounting is done.
  const std::string path = fmt::format("/dev/fd/{}", device.release());
  if (!session_ || fuse_session_mount(session_, path.c_str()) != 0) {
    return fail(Fault::internal, "cannot start a FUSE session");
  }
  return {};
}

Result<void> FileSystem::run(Fd socket) {
  fuse_buf buffer{};
  bool holds_file = false;
  while (fuse_session_exited(session_) == 0) {
    std::array<pollfd, 2> events{
        {{fuse_session_fd(session_), POLLIN, 0}, {socket.get(), POLLIN, 0}}};
    if (::poll(events.data(), events.size(), -1) < 0 && errno != EINTR) {
      return fail_errno("wait for FUSE requests");
    }
    if (events[1].revents != 0) {
      Result<Message> message = take_message(std::exchange(socket, Fd()));
      holds_file = message && message->descriptor;
      if (holds_file) cache_.use(std::move(message->descriptor));
    }
    const int size = fuse_session_receive_buf(session_, &buffer);
    if (size > 0) fuse_session_process_buf(session_, &buffer);
    if (size < 0 && size != -EAGAIN && size != -EINTR) {
      return system_failure(-size, "read a FUSE request");
    }
    // The server's own descriptor must not keep the mount alive.
    if (holds_file && open_files_ == 1) {
      cache_.use(Fd());
      holds_file = false;
    }
  }
  return {};
}

}  // namespace unclone::stream
