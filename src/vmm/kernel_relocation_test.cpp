#include "vmm/kernel_relocation.h"

#include <elf.h>

#include <cstring>
#include <set>

#include "base/text/text.h"
#include "base/text/units.h"
#include "support/testing.h"

namespace unclone::vmm {
namespace {

/// One segment at 16 MiB, whose 16 bytes in the file are an address, its low half and a distance.
struct TinyKernel {
  static constexpr std::uint32_t kAt = 0x8100'0000;

  struct Content {
    std::uint64_t wide = 0xffff'ffff'8100'0008;
    std::uint32_t narrow = 0x8100'000c;
    std::uint32_t inverse = 0x7f00'0000;
  };

  std::string with(std::initializer_list<std::uint32_t> table) const {
    std::string file(reinterpret_cast<const char*>(this), sizeof *this);
    for (const std::uint32_t& entry : table) file.append(reinterpret_cast<const char*>(&entry), 4);
    return file;
  }
  std::string whole() const { return with({0, kAt, 0, kAt + 12, 0, kAt + 8}); }

  Elf64_Ehdr header{.e_entry = (16 * kMiB) + 4, .e_phoff = sizeof(Elf64_Ehdr), .e_phnum = 2};
  Elf64_Phdr code{.p_type = PT_LOAD,
                  .p_offset = sizeof(Elf64_Ehdr) + (2 * sizeof(Elf64_Phdr)),
                  .p_paddr = 16 * kMiB,
                  .p_filesz = sizeof(Content),
                  .p_memsz = 49 * kMiB};
  Elf64_Phdr notes{.p_type = PT_NOTE};
  Content content;
};

template <class Part>
Part part_of(const std::string& file, std::size_t offset) {
  Part part{};
  std::memcpy(&part, file.substr(offset, sizeof part).data(), sizeof part);
  return part;
}

TinyKernel::Content content_after(std::string file, std::uint64_t choice) {
  return part_of<TinyKernel>(must(relocate_kernel(std::move(file), choice)), 0).content;
}

TEST(KernelRelocation, MovesAddressesUpAndDistancesToPerCpuVariablesDown) {
  const TinyKernel::Content moved = content_after(TinyKernel().whole(), 2);
  EXPECT_EQ(moved.wide, 0xffff'ffff'8160'0008);
  EXPECT_EQ(moved.narrow, 0x8160'000cU);
  EXPECT_EQ(moved.inverse, 0x7ea0'0000U);
}

TEST(KernelRelocation, TakesANewerKernelsTableOfTwoLists) {
  const auto moved =
      content_after(TinyKernel().with({0, TinyKernel::kAt, 0, TinyKernel::kAt + 8}), 0);
  EXPECT_EQ(moved.wide, 0xffff'ffff'8120'0008);
  EXPECT_EQ(moved.narrow, 0x8120'000cU);
  EXPECT_EQ(moved.inverse, TinyKernel::Content().inverse);
}

TEST(KernelRelocation, UsesEveryPlaceInTheWindowButTheFirstAndTheLast) {
  std::set<std::uint64_t> starts;
  for (std::uint64_t choice = 0; choice < 1000; ++choice)
    starts.insert(content_after(TinyKernel().whole(), choice).wide - 0xffff'ffff'8000'0008);
  EXPECT_EQ(*starts.begin(), 18 * kMiB);
  EXPECT_EQ(*starts.rbegin() + (49 * kMiB), 1021 * kMiB);
  EXPECT_EQ(starts.size(), 478U);
}

TEST(KernelRelocation, EntersThroughAStubThatSetsTheFlagAndOffersNoPvh) {
  const std::string file = must(relocate_kernel(TinyKernel().whole(), 7));
  const auto header = part_of<Elf64_Ehdr>(file, 0);
  ASSERT_EQ(header.e_phnum, 2);
  const auto stub = part_of<Elf64_Phdr>(file, header.e_phoff);
  EXPECT_EQ(stub.p_paddr, header.e_entry);
  EXPECT_EQ(to_hex(file.substr(stub.p_offset, stub.p_filesz)), "808e1102000002b804000001ffe0");
  EXPECT_EQ(part_of<Elf64_Phdr>(file, header.e_phoff + sizeof stub).p_paddr, 16 * kMiB);
}

TEST(KernelRelocation, PaddingOrASignatureIsNoTable) {
  const TinyKernel kernel;
  EXPECT_TRUE(must(has_relocations(kernel.whole())));
  for (const std::string& file :
       {std::string(), kernel.with({}), kernel.with({0, 0}), kernel.with({0, 0, 0, 0, 0}),
        kernel.with({}) + "a signature.", kernel.whole().substr(0, 100)}) {
    EXPECT_FALSE(must(has_relocations(file)));
    EXPECT_THAT(complaint(relocate_kernel(file, 0)), HasSubstr("no relocations"));
  }
}

TEST(KernelRelocation, ATableThatDoesNotFitItsKernelIsRefused) {
  constexpr std::uint32_t kAt = TinyKernel::kAt;
  const auto changed = [](const auto& change) {
    TinyKernel kernel;
    change(kernel);
    return kernel.whole();
  };
  const std::vector<std::pair<std::string, std::string>> cases = {
      {TinyKernel().with({0, kAt}), "cut short"},
      {TinyKernel().with({0, kAt + 9, 0}), "0x81000009 lies outside"},
      {TinyKernel().with({0, kAt, 0, kAt - 1}), "0x80ffffff lies outside"},
      {TinyKernel().with({0, kAt, 0, 5, 0}), "0x5 lies outside"},
      {changed([](TinyKernel& one) { one.code.p_memsz = 1006 * kMiB; }), "too large"},
      {changed([](TinyKernel& one) { one.code.p_memsz = UINT64_MAX; }), "cannot be moved"},
      {changed([](TinyKernel& one) { one.code.p_paddr = kMiB; }), "cannot be moved"},
      {changed([](TinyKernel& one) { one.header.e_entry = kGiB; }), "entry point"}};
  for (const auto& [file, cause] : cases)
    EXPECT_THAT(complaint(has_relocations(file)), HasSubstr(cause));
}

}  // namespace
}  // namespace unclone::vmm
