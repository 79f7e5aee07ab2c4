#include "image/kernel/bzimage.h"

#include <elf.h>

#include <cstring>

#include "image/kernel/compression.h"

namespace unclone::image {
namespace {

// Places in a bzImage's set-up header.
constexpr std::size_t kSetupSectorsAt = 0x1f1;
constexpr std::size_t kHeaderMagicAt = 0x202;
constexpr std::size_t kProtocolAt = 0x206;
constexpr std::size_t kPayloadOffsetAt = 0x248;
constexpr std::size_t kPayloadLengthAt = 0x24c;
constexpr std::size_t kHeaderEnd = 0x250;
/// The first version of the protocol that says where the payload is.
constexpr std::uint16_t kPayloadProtocol = 0x0208;

template <class Field>
Field field_at(std::string_view file, std::size_t offset) {
  Field field{};
  std::memcpy(&field, file.data() + offset, sizeof field);
  return field;
}

}  // namespace

bool is_elf(std::string_view file) {
  return file.starts_with(ELFMAG);
}

Result<void> check_elf_kernel(std::string_view file) {
  if (is_elf(file) && file.size() >= sizeof(Elf64_Ehdr)) {
    const auto header = field_at<Elf64_Ehdr>(file, 0);
    if (header.e_ident[EI_CLASS] == ELFCLASS64 && header.e_machine == EM_X86_64 &&
        header.e_type == ET_EXEC) {
      return {};
    }
  }
  return fail(Fault::invalid, "it is not an ELF kernel for x86-64");
}

Result<Payload> find_payload(std::string_view bzimage) {
  if (bzimage.size() < kHeaderEnd || bzimage.substr(kHeaderMagicAt, 4) != "HdrS")
    return fail(Fault::invalid, "it is neither an ELF file nor a bzImage");
  if (const auto protocol = field_at<std::uint16_t>(bzimage, kProtocolAt);
      protocol < kPayloadProtocol) {
    return fail(Fault::invalid, "its boot protocol is {}.{:02}, which is older than 2.08",
                protocol / 256, protocol % 256);
  }
  // The offset counts from the end of the boot sector and the set-up code. 0 sectors mean 4.
  const std::uint64_t sectors = field_at<std::uint8_t>(bzimage, kSetupSectorsAt);
  const std::uint64_t start = (((sectors == 0 ? 4 : sectors) + 1) * 512) +
                              field_at<std::uint32_t>(bzimage, kPayloadOffsetAt);
  const std::uint64_t length = field_at<std::uint32_t>(bzimage, kPayloadLengthAt);
  if (start + length > bzimage.size()) {
    return fail(Fault::invalid, "it is cut short: its payload ends at byte {}, and it has {}",
                start + length, bzimage.size());
  }
  if (length <= sizeof(Payload::size)) return fail(Fault::invalid, "its payload is empty");

  // The size comes last. With gzip it is part of the stream; to the others the build appends it.
  const std::string_view all = bzimage.substr(start, length);
  const std::size_t size_at = length - sizeof(Payload::size);
  return Payload{all.starts_with("\x1f\x8b") ? all : all.substr(0, size_at),
                 field_at<std::uint32_t>(all, size_at)};
}

Result<std::string> extract_elf_kernel(std::string_view bzimage) {
  const Payload payload = TRY(find_payload(bzimage));
  if (payload.size > kLargestKernel) {
    return fail(Fault::invalid, "its payload is said to hold {}, and the limit is {}",
                format_size(payload.size), format_size(kLargestKernel));
  }
  std::string elf = TRY(about("its payload", decompress(payload.compressed, payload.size)));
  if (elf.size() != payload.size) {
    return fail(Fault::invalid,
                "its payload gives {} bytes instead of {}: it is damaged, or its compression is "
                "unknown",
                elf.size(), payload.size);
  }
  TRY(about("its payload", check_elf_kernel(elf)));
  return elf;
}

}  // namespace unclone::image
