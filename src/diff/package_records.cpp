#include "diff/package_records.h"

#include <fnmatch.h>

#include <algorithm>
#include <array>

#include <openssl/evp.h>

#include "base/bytes.h"
#include "base/text/base64.h"
#include "base/text/text.h"

namespace unclone::diff {
namespace {

/// At least 96 bits of any digest.
constexpr std::size_t kEndSize = 24;

/// Records of which every digest counts.
constexpr std::array kPlainRecords = {"*/var/lib/dpkg/status.d/*.md5sums",
                                      "*/lib/apk/db/installed",
                                      "*/rpm/rpmdb.sqlite",
                                      "*/rpm/Packages",
                                      "*/rpm/Packages.db",
                                      "*/conda-meta/*.json",
                                      "*/pkgs/*/info/paths.json"};

bool fits(const char* pattern, const std::string& path) {
  return ::fnmatch(pattern, path.c_str(), 0) == 0;
}

bool is_digit_of_digest(char byte) {
  return std::isalnum(static_cast<unsigned char>(byte)) != 0 || byte == '+' || byte == '/' ||
         byte == '-' || byte == '_';
}

Result<std::string> digest_of(const ListedFile& file, const EVP_MD* algorithm) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> context(EVP_MD_CTX_new(),
                                                                   EVP_MD_CTX_free);
  // A host in FIPS mode has no MD5.
  if (EVP_DigestInit(context.get(), algorithm) != 1) return std::string();
  const Runs runs = TRY(file.system->runs(file.number));
  for (std::uint64_t at = 0; at < file.size; at += kMiB) {
    const std::string piece = TRY(file.system->read(runs, {at, std::min(kMiB, file.size - at)}));
    EVP_DigestUpdate(context.get(), piece.data(), piece.size());
  }
  std::string digest(EVP_MD_get_size(algorithm), '\0');
  EVP_DigestFinal(context.get(), as_writable(digest), nullptr);
  return digest;
}

/// In hex, as pip writes it, and as apk does.
std::array<std::string, 3> spellings_of(std::string_view digest) {
  std::string digits = to_base64(digest);
  std::erase(digits, '=');
  std::string url_safe = digits;
  std::ranges::replace(url_safe, '+', '-');
  std::ranges::replace(url_safe, '/', '_');
  return {to_hex(digest), url_safe, "Q1" + digits};
}

}  // namespace

Result<PackageRecords> PackageRecords::read(std::span<const FileList> lists) {
  PackageRecords records;
  for (const FileList& list : lists) {
    // In this order, dpkg's folder "info" comes before its file "status".
    for (const auto& [path, file] : list) TRY(records.add_record(list, path, file));
  }
  return records;
}

Result<void> PackageRecords::add_record(const FileList& list, const std::string& path,
                                        const ListedFile& file) {
  if (path.ends_with(".list") && fits("*/var/lib/dpkg/info/*", path))
    return add_debian_package(list, path.substr(0, path.rfind('.')));
  if (path.ends_with("/var/lib/dpkg/status")) add_debian_settings(TRY(file.read_all()));
  // PEP 610: that file marks what came from a folder, a file or a URL, and not from an index.
  const bool is_from_index = path.ends_with(".dist-info/RECORD") &&
                             !list.contains(path.substr(0, path.rfind('/')) + "/direct_url.json");
  if (is_from_index ||
      std::ranges::any_of(kPlainRecords, [&](const char* record) { return fits(record, path); })) {
    add_words(TRY(file.read_all()));
  }
  return {};
}

/// dpkg does not note where a package came from. But every package of a distribution has a folder
/// of documents, even if it was not unpacked, and one that was packed by hand has none.
Result<void> PackageRecords::add_debian_package(const FileList& list, const std::string& stem) {
  const std::string name = stem.substr(stem.rfind('/') + 1);
  const std::string files = TRY(list.at(stem + ".list").read_all());
  if (files.find("\n/usr/share/doc/") == std::string::npos) return {};
  debian_packages_.insert(name.substr(0, name.find(':')));
  if (const auto sums = list.find(stem + ".md5sums"); sums != list.end())
    add_words(TRY(sums->second.read_all()));
  return {};
}

/// The digests of configuration files are in lines of the form " PATH DIGEST".
void PackageRecords::add_debian_settings(std::string_view status) {
  constexpr std::string_view kPackage = "Package: ";
  bool counts = false;
  for (const std::string_view line : split(status, '\n')) {
    if (line.starts_with(kPackage))
      counts = debian_packages_.contains(line.substr(kPackage.size()));
    if (counts && line.starts_with(" /")) add_words(line);
  }
}

void PackageRecords::add_words(std::string_view text) {
  for (std::size_t start = 0, at = 0; at <= text.size(); ++at) {
    if (at < text.size() && is_digit_of_digest(text[at])) continue;
    if (at - start >= kEndSize) {
      ends_.emplace(text.substr(start, kEndSize));
      ends_.emplace(text.substr(at - kEndSize, kEndSize));
    }
    start = at + 1;
  }
}

Result<bool> PackageRecords::have(std::string_view path, const ListedFile& file) const {
  constexpr std::uint64_t kLargestFile = 4 * kGiB;
  if (file.size > kLargestFile) return false;
  // npm's cache names what a registry has sent by its digest.
  if (path.find("/_cacache/content-v2/sha512/") != std::string_view::npos) {
    const std::string hex = to_hex(TRY(digest_of(file, EVP_sha512())));
    return hex.size() > 4 && path.ends_with(hex.substr(4));
  }
  for (const EVP_MD* const algorithm : {EVP_md5(), EVP_sha256(), EVP_sha1()}) {
    for (const std::string& word : spellings_of(TRY(digest_of(file, algorithm)))) {
      if (word.size() >= kEndSize && (ends_.contains(word.substr(0, kEndSize)) ||
                                      ends_.contains(word.substr(word.size() - kEndSize)))) {
        return true;
      }
    }
  }
  return false;
}

}  // namespace unclone::diff
