#include "store/export/format.h"

#include <unistd.h>

#include "base/digest.h"
#include "base/io/wait.h"
#include "store/chunks/compression.h"
#include "store/keys/cipher.h"
#include "wire/codec.h"

namespace unclone::store {
namespace {

constexpr std::string_view kExportMagic = "UNCLONEX";
constexpr char kExportVersion = 1;
constexpr std::size_t kSaltSize = 32;
constexpr std::size_t kKeyCheckSize = 16;
constexpr std::size_t kLargestRecord = kRecordContent + (256 * kKiB);

std::string little_endian(std::uint64_t number, std::size_t size) {
  std::string bytes;
  for (; bytes.size() < size; number >>= 8U) bytes += static_cast<char>(number);
  return bytes;
}

std::string key_check(const Secret& file_key) {
  return std::string(derive(file_key, "check").reveal().substr(0, kKeyCheckSize));
}

/// Fewer only at the end of the file.
Result<std::string> read_up_to(const Fd& file, std::size_t count) {
  std::string bytes(count, '\0');
  std::size_t filled = 0;
  while (filled < count) {
    TRY(wait_readable(file, Deadline::never(), "the export file"));
    const ssize_t got = ::read(file.get(), bytes.data() + filled, count - filled);
    if (got < 0 && errno != EINTR && errno != EAGAIN) return fail_errno("read {}", file.name());
    if (got == 0) break;
    if (got > 0) filled += got;
  }
  bytes.resize(filled);
  return bytes;
}

Result<std::string> read_exactly(const Fd& file, std::size_t count) {
  std::string bytes = TRY(read_up_to(file, count));
  if (bytes.size() < count) return fail(Fault::damaged, "the export file is truncated");
  return bytes;
}

}  // namespace

Result<RecordStream> RecordStream::begin_writing(const Fd& file, const Secret& transfer_key) {
  std::string header = std::string(kExportMagic) + kExportVersion + random_bytes(kSaltSize);
  const Secret file_key = derive(transfer_key, header);
  header += key_check(file_key);
  TRY(file.write_all(header + checksum(header)));
  return RecordStream(file, derive(file_key, "records"));
}

Result<RecordStream> RecordStream::begin_reading(const Fd& file, const Secret& transfer_key) {
  if (transfer_key.reveal().size() != kKeySize)
    return fail(Fault::invalid, "a transfer key has {} bytes", kKeySize);
  std::string header = TRY(read_up_to(file, kExportMagic.size()));
  if (header != kExportMagic)
    return fail(Fault::invalid, "this is not a file that Unclone exported");
  header += TRY(read_exactly(file, 1 + kSaltSize));
  const std::string check = TRY(read_exactly(file, kKeyCheckSize));
  if (TRY(read_exactly(file, kChecksumSize)) != checksum(header + check)) {
    return fail(Fault::damaged, "the export file's header fails its check");
  }
  if (header[kExportMagic.size()] != kExportVersion) {
    return fail(Fault::conflict, "the export file has a newer format; upgrade Unclone");
  }
  const Secret file_key = derive(transfer_key, header);
  if (!same_secret(check, key_check(file_key)))
    return fail(Fault::denied, "this is the wrong key for the export file");
  return RecordStream(file, derive(file_key, "records"));
}

std::string RecordStream::next_nonce() {
  return little_endian(count_++, kNonceSize);
}

Result<void> RecordStream::write(const Record& record) {
  TRY(check_interrupted());
  const std::string sealed =
      TRY(encrypt(key_, next_nonce(), "", TRY(compress(wire::encode(record)))));
  return file_->write_all(little_endian(sealed.size(), 4) + sealed);
}

Result<Record> RecordStream::read() {
  const Failure spoilt =
      fail(Fault::damaged, "record {} of the export file fails its check", count_);
  const std::string length_bytes = TRY(read_exactly(*file_, 4));
  std::size_t length = 0;
  for (std::size_t at = length_bytes.size(); at-- > 0;)
    length = length << 8U | static_cast<unsigned char>(length_bytes[at]);
  if (length > kLargestRecord) return spoilt;
  const std::string sealed = TRY(read_exactly(*file_, length));
  const std::optional<std::string> packed = decrypt(key_, next_nonce(), "", sealed);
  const std::optional<std::string> plain =
      packed ? decompress(*packed, kLargestRecord) : std::nullopt;
  if (!plain) return spoilt;
  return about("the export file", wire::decode<Record>(*plain, kRecordPieces));
}

Result<void> RecordStream::expect_end() const {
  if (TRY(read_up_to(*file_, 1)).empty()) return {};
  return fail(Fault::damaged, "the export file goes on after its end");
}

}  // namespace unclone::store
