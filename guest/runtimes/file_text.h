// A small text file, read whole.
#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

namespace unclone::runtimes {

class FileText {
 public:
  /// It does not block, and reads by position, so a pipe is left untouched.
  explicit FileText(const char* path, long limit = 100'000) {
    const int file = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    is_missing_ = file < 0 && errno == ENOENT;
    if (file < 0) return;
    text_ = static_cast<char*>(::malloc(limit));
    const long size = text_ ? ::pread(file, text_, limit, 0) : -1;
    ::close(file);
    is_whole_ = size >= 0 && size < limit;
    if (!is_whole_) return;
    size_ = size;
    text_[size] = '\0';
  }
  FileText(const FileText&) = delete;
  ~FileText() { ::free(text_); }

  explicit operator bool() const { return is_whole_; }
  bool is_missing() const { return is_missing_; }
  const char* get() const { return is_whole_ ? text_ : ""; }
  size_t size() const { return size_; }

 private:
  char* text_ = nullptr;
  size_t size_ = 0;
  bool is_whole_ = false;
  bool is_missing_ = false;
};

}  // namespace unclone::runtimes
