#include "scan/issued/issued.h"

#include <random>

#include "base/text/base64.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "support/testing.h"

namespace unclone::scan {
namespace {

std::string noise(std::size_t size, std::uint32_t seed) {
  std::mt19937 generator(seed);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(generator());
  return bytes;
}

/// It has no white space at its ends, and is not UTF-8.
std::string issued_value(std::size_t size, std::uint32_t seed) {
  return "\xff" + noise(size - 2, seed) + "\xfe";
}

/// Made without the code under test.
std::vector<std::pair<Encoding, std::string>> encodings_of(const std::string& value) {
  std::vector<std::pair<Encoding, std::string>> all{{Encoding::plain, value}};
  for (const char* lead : {"", "x", "xy"}) {
    std::string text = to_base64(lead + value + "z");
    all.emplace_back(Encoding::base64, text);
    std::ranges::replace(text, '+', '-');
    std::ranges::replace(text, '/', '_');
    all.emplace_back(Encoding::base64_url, text);
  }
  std::string upper = to_hex(value);
  for (char& digit : upper) digit = static_cast<char>(std::toupper(digit));
  std::string little;
  std::string big;
  for (const char byte : value) {
    little += {byte, '\0'};
    big += {'\0', byte};
  }
  all.insert(all.end(), {{Encoding::hex, to_hex(value)},
                         {Encoding::hex_upper, upper},
                         {Encoding::utf16le, little},
                         {Encoding::utf16be, big}});
  return all;
}

std::vector<Hit> hits_in(std::string_view memory, std::string_view value) {
  return must(find_issued(Image({{0, memory}}), {&value, 1}));
}

bool has_encoding(const std::vector<Hit>& hits, Encoding encoding) {
  // Without the two digits that differ, URL-safe base64 is the standard one.
  return std::ranges::any_of(hits, [&](const Hit& hit) {
    return hit.encoding == encoding ||
           (encoding == Encoding::base64_url && hit.encoding == Encoding::base64);
  });
}

/// `text` with `head` bytes on its first page, and the pages in reverse order.
std::string scattered(const std::string& text, std::size_t head) {
  std::string flat = std::string(kPageSize - head, '#') + text;
  flat.resize((flat.size() + kPageSize - 1) / kPageSize * kPageSize, '#');
  std::string memory;
  for (std::size_t end = flat.size(); end > 0; end -= kPageSize) {
    memory.append(flat, end - kPageSize, kPageSize);
  }
  return memory;
}

TEST(IssuedValues, EveryEncodingIsFoundAtAnyOffsetAndAcrossRegions) {
  check_property([](std::uint32_t seed) {
    const std::string value = issued_value(8 + (seed % 90), seed);
    const auto all = encodings_of(value);
    const auto& [encoding, text] = all[*rc::gen::inRange<std::size_t>(0, all.size())];
    const std::size_t at = *rc::gen::inRange<std::size_t>(0, 70);
    const std::string memory = std::string(at, '#') + text;
    const std::size_t cut = *rc::gen::inRange<std::size_t>(0, memory.size());
    const std::string first = memory.substr(0, cut);
    const std::string second = memory.substr(cut);
    const std::array<std::string_view, 2> values{"some other value", value};
    const auto hits = must(find_issued(Image({{0, first}, {cut, second}}), values));
    RC_ASSERT(has_encoding(hits, encoding));
    RC_ASSERT(hits.at(0).secret == 1U);
  });
}

TEST(IssuedValues, EverySplitOfEveryEncodingIsFoundAndANearMissIsNot) {
  for (const std::size_t size : {8, 21}) {
    const std::string value = issued_value(size, 1);
    for (const auto& [encoding, text] : encodings_of(value)) {
      std::string near = text;
      near[near.size() / 2] ^= 0x80;  // NOLINT(*-narrowing-conversions)
      for (std::size_t head = 1; head < text.size(); ++head) {
        ASSERT_TRUE(has_encoding(hits_in(scattered(text, head), value), encoding)) << head << text;
        ASSERT_TRUE(hits_in(scattered(near, head), value).empty()) << head << text;
      }
    }
  }
}

TEST(IssuedValues, AValueOfManyPagesIsFoundOnlyIfAllOfThemAreThere) {
  const std::string value = issued_value(64 * kKiB, 2);
  for (const std::size_t head : {1, 7, 8, 2000, 4095, 4096}) {
    std::string memory = scattered(value, head);
    const std::vector<Hit> hits = hits_in(memory, value);
    ASSERT_EQ(hits.size(), 1);
    std::string joined;
    for (const Extent& piece : hits[0].pieces) joined += memory.substr(piece.offset, piece.length);
    EXPECT_TRUE(joined == value);
    memory[(3 * kPageSize) + 99] ^= 1;
    EXPECT_TRUE(hits_in(memory, value).empty());
  }
}

TEST(IssuedValues, DecoyPagesDoNotHideTheRightOnes) {
  const std::string value = issued_value(64, 3);
  std::string memory;
  for (std::size_t decoy = 0; decoy < 100; ++decoy) {
    std::string near = value;
    near.replace(decoy % 20, 2, noise(2, decoy)).replace(44 + (decoy % 18), 2, noise(2, decoy));
    memory += scattered(near, 32);
  }
  EXPECT_TRUE(hits_in(memory, value).empty());
  EXPECT_EQ(hits_in(memory.insert(60 * kPageSize, scattered(value, 32)), value).size(), 1);
}

TEST(IssuedValues, APieceOfZerosMayBeAHole) {
  const std::string value = issued_value(12, 4);
  const std::string page = std::string(kPageSize - value.size(), '#') + value;
  EXPECT_FALSE(hits_in(page + std::string(kPageSize, '#'), value + std::string(3, '\0')).empty());
}

TEST(IssuedValues, WhiteSpaceAroundAValueDoesNotCountAndShortValuesAreLeftOut) {
  EXPECT_EQ(hits_in("..hunter22..", " hunter22\r\n").at(0).pieces.at(0), (Extent{2, 8}));
  EXPECT_FALSE(is_searchable("hunter2\n"));
  EXPECT_TRUE(hits_in("..hunter2\n..", "hunter2\n").empty());
}

TEST(IssuedValues, TextIsFoundAsItsUtf16CodeUnits) {
  const std::u16string wide = u"p\u00e4ssw\u20acrd\U0001f511";
  const std::string_view memory(reinterpret_cast<const char*>(wide.data()), 2 * wide.size());
  EXPECT_TRUE(has_encoding(hits_in(memory, "p\u00e4ssw\u20acrd\U0001f511"), Encoding::utf16le));
}

TEST(IssuedValues, Base64IsFoundInLines) {
  const std::string value = issued_value(100, 5);
  for (const std::size_t line : {64, 76}) {
    std::string text = to_base64(value);
    for (std::size_t at = line; at < text.size(); at += line + 1) text.insert(at, "\n");
    EXPECT_TRUE(has_encoding(hits_in(text, value), Encoding::base64));
  }
}

TEST(IssuedValues, OnlyTheValueThatIsThereIsFoundAmongMany) {
  std::vector<std::string> owned(200);
  for (std::size_t index = 0; index < owned.size(); ++index) {
    owned[index] = issued_value(8 + (index % 30), 100 + index);
  }
  std::string memory = noise(2 * kMiB, 6);
  memory.replace(kMiB - 3, owned[77].size(), owned[77]);
  const std::vector<std::string_view> values(owned.begin(), owned.end());
  const std::vector<Hit> hits = must(find_issued(Image({{0, memory}}), values));
  ASSERT_EQ(hits.size(), 1);
  EXPECT_EQ(hits[0].secret, 77);
}

TEST(IssuedValues, AFloodOfCopiesGivesFewHits) {
  EXPECT_EQ(hits_in(std::string(kMiB, 'a'), std::string(100, 'a')).size(), kMostHitsPerForm);
}

TEST(IssuedValues, AFloodOfNearCopiesIsRefusedAndNotPassed) {
  const std::string memory(kMiB, 'a');
  const std::string value = std::string(60000, 'a') + "b";
  const std::array<std::string_view, 1> values{value};
  EXPECT_THAT(complaint(find_issued(Image({{0, memory}}), values)), HasSubstr("near copies"));
}

}  // namespace
}  // namespace unclone::scan
