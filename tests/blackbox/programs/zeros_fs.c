// A FUSE file system with one large file of zeros. It caches nothing, and takes its time.
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fuse3/fuse.h>
#include <string.h>
#include <unistd.h>

static void* start(struct fuse_conn_info* connection, struct fuse_config* config) {
  (void)connection;
  config->direct_io = 1;
  config->attr_timeout = 0;
  config->entry_timeout = 0;
  return NULL;
}

static int examine(const char* path, struct stat* status, struct fuse_file_info* file) {
  (void)file;
  const int is_root = strcmp(path, "/") == 0;
  if (!is_root && strcmp(path, "/zeros") != 0) return -ENOENT;
  *status = (struct stat){
      .st_mode = is_root ? S_IFDIR | 0755 : S_IFREG | 0644, .st_nlink = 1, .st_size = 1L << 30};
  return 0;
}

static int list(const char* path, void* entries, fuse_fill_dir_t add, off_t offset,
                struct fuse_file_info* file, enum fuse_readdir_flags flags) {
  (void)path, (void)offset, (void)file, (void)flags;
  return add(entries, "zeros", NULL, 0, (enum fuse_fill_dir_flags)0);
}

static int fill(const char* path, char* data, size_t size, off_t offset,
                struct fuse_file_info* file) {
  (void)path, (void)offset, (void)file;
  usleep(3000);
  explicit_bzero(data, size);
  return (int)size;
}

// With this, closing the file waits for the server too.
static int flush(const char* path, struct fuse_file_info* file) {
  (void)path, (void)file;
  return 0;
}

int main(int count, char** arguments) {
  const struct fuse_operations operations = {
      .init = start, .getattr = examine, .readdir = list, .read = fill, .flush = flush};
  return fuse_main(count, arguments, &operations, NULL);
}
