#include "image/kernel.h"

#include <archive.h>
#include <archive_entry.h>
#include <elf.h>

#include "base/io/file.h"
#include "image/kernel/bzimage.h"
#include "image/kernel/compression.h"
#include "support/testing.h"

namespace unclone::image {
namespace {

template <class Value>
std::string raw_bytes(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string elf_for(Elf64_Half machine, std::string_view rest = "code") {
  const Elf64_Ehdr header{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                          .e_type = ET_EXEC,
                          .e_machine = machine};
  return raw_bytes(header) + std::string(rest) + std::string(200'000, '\0');
}

std::string compressed_by(const char* filter, std::string_view bytes) {
  std::string out(kMiB, '\0');
  std::size_t used = 0;
  archive* const writer = archive_write_new();
  archive_entry* const entry = archive_entry_new();
  archive_entry_set_filetype(entry, AE_IFREG);
  EXPECT_EQ(archive_write_add_filter_by_name(writer, filter), ARCHIVE_OK);
  archive_write_set_format_raw(writer);
  archive_write_open_memory(writer, out.data(), out.size(), &used);
  archive_write_header(writer, entry);
  archive_write_data(writer, bytes.data(), bytes.size());
  archive_write_free(writer);
  archive_entry_free(entry);
  return out.substr(0, used);
}

std::string bzimage_around(const std::string& payload, std::uint8_t sectors = 2) {
  constexpr std::uint32_t kOffset = 77;
  std::string file((std::size_t{512} * (sectors == 0 ? 5 : sectors + 1)) + kOffset, '\x90');
  file.replace(0x1f1, 1, raw_bytes(sectors));
  file.replace(0x202, 6, "HdrS\x0f\x02");
  file.replace(0x248, 4, raw_bytes(kOffset));
  file.replace(0x24c, 4, raw_bytes(static_cast<std::uint32_t>(payload.size())));
  return file + payload + "the decompressor";
}

std::string with_size(const std::string& stream, std::size_t size) {
  return stream + raw_bytes(static_cast<std::uint32_t>(size));
}

std::string bzimage_of(const std::string& elf, const char* filter = "zstd") {
  return bzimage_around(with_size(compressed_by(filter, elf), elf.size()));
}

TEST(BzImage, GivesUpItsElfFileWhateverTheCompression) {
  const std::string elf = elf_for(EM_X86_64);
  for (const char* filter : {"bzip2", "lzma", "xz", "lz4", "zstd"})
    EXPECT_TRUE(must(extract_elf_kernel(bzimage_of(elf, filter))) == elf) << filter;
  for (const std::uint8_t sectors : {0, 2, 255}) {
    EXPECT_TRUE(must(extract_elf_kernel(bzimage_around(compressed_by("gzip", elf), sectors))) ==
                elf);
  }
}

TEST(BzImage, WhatIsWrongWithItIsNamed) {
  const std::string elf = elf_for(EM_X86_64);
  const std::string good = bzimage_of(elf);
  const std::string stream = compressed_by("xz", elf);
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "neither an ELF file nor a bzImage"},
      {std::string(4096, 'x'), "neither an ELF file nor a bzImage"},
      {std::string(good).replace(0x206, 1, "\x07"), "2.07"},
      {good.substr(0, good.size() - 20), "cut short"},
      {std::string(good).replace(0x248, 8, 8, '\xff'), "cut short"},
      {bzimage_around("1234"), "is empty"},
      {bzimage_around(with_size(stream, UINT32_MAX)), "the limit is"},
      {bzimage_around(with_size(stream, 1000)), "decompresses to more than"},
      {bzimage_around(with_size(stream.substr(0, 60), elf.size())), "cannot decompress"},
      {bzimage_around(with_size("some other compression", elf.size())), "compression is unknown"},
      {bzimage_of(elf_for(EM_386)), "not an ELF kernel for x86-64"}};
  for (const auto& [file, cause] : cases)
    EXPECT_THAT(complaint(extract_elf_kernel(file)), HasSubstr(cause));
}

struct OwnKernel : testing::Test {
  Result<Kernel> get() const {
    return get_kernel(cache, source, [](Tell, std::string_view) {});
  }

  void add_module(const std::string& file, const std::string& needs, const char* filter) {
    source.modules = folder / "modules";
    const Path path = source.modules / file;
    const std::string code = elf_for(EM_X86_64, '\0' + ("depends=" + needs));
    must(make_folders(path.parent_path()));
    must(write_file(path, filter ? compressed_by(filter, code) : code));
  }

  const WorkFolder folder = test_folder();
  const Cache cache{folder / "cache"};
  KernelSource source{folder / "kernel"};
};

TEST_F(OwnKernel, IsCopiedInBothFormsAndNamedByItsContent) {
  const std::string elf = elf_for(EM_X86_64);
  must(write_file(source.image, elf));
  const std::string first = must(kernel_name(source));
  const Kernel plain = must(get());
  EXPECT_EQ(plain.image, folder / "cache" / first / "vmlinux");
  EXPECT_EQ(plain.elf, plain.image);
  EXPECT_THAT(must(list_folder(plain.modules)), testing::IsEmpty());

  must(write_file(source.image, bzimage_of(elf)));
  EXPECT_NE(must(kernel_name(source)), first);
  const Kernel packed = must(get());
  EXPECT_TRUE(must(read_file(packed.image)) == bzimage_of(elf));
  EXPECT_TRUE(must(read_file(packed.elf)) == elf);

  must(write_file(source.image, elf));
  EXPECT_EQ(must(kernel_name(source)), first);
}

TEST_F(OwnKernel, HasTheModulesThatGuestsNeedAfterThoseThatTheyNeed) {
  must(write_file(source.image, elf_for(EM_X86_64)));
  const std::string without = must(kernel_name(source));
  add_module("kernel/net/virtio_net.ko.zst", "net-failover,built_in", "zstd");
  add_module("kernel/net_failover.ko.gz", "virtio_net", "gzip");
  add_module("kernel/virtio-rng.ko.xz", "sound", "xz");
  add_module("updates/virtio-rng.ko", "", nullptr);
  add_module("kernel/sound.ko", "", nullptr);
  const Kernel kernel = must(get());
  EXPECT_THAT(must(list_folder(kernel.modules)),
              testing::ElementsAre("00-net_failover.ko", "01-virtio_net.ko", "02-virtio_rng.ko"));
  EXPECT_TRUE(is_elf(must(read_file(kernel.modules / "01-virtio_net.ko"))));
  EXPECT_NE(must(kernel_name(source)), without);
}

TEST_F(OwnKernel, ThatIsWrongIsTheHostsFailureAndIsNamed) {
  EXPECT_THAT(complaint(get()), HasSubstr("cannot find the guest kernel"));
  EXPECT_EQ(kernel_name(source).error().fault, Fault::internal);
  EXPECT_THAT(complaint(kernel_name({"/dev/zero"})), HasSubstr("is not a file"));
  must(write_file(source.image, elf_for(EM_AARCH64)));
  EXPECT_THAT(complaint(get()), HasSubstr("/kernel: it is not an ELF kernel for x86-64"));
  source.modules = folder / "modules";
  EXPECT_THAT(complaint(get()), HasSubstr("modules: cannot list"));
  must(make_folders(source.modules));
  must(write_file(source.modules / "erofs.ko", "text"));
  EXPECT_THAT(complaint(get()), HasSubstr("erofs.ko is not a kernel module"));
}

}  // namespace
}  // namespace unclone::image
