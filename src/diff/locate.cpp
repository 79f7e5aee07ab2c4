#include "diff/locate.h"

#include <openssl/pem.h>

#include "diff/package_records.h"
#include "diff/unpacked_folders.h"
#include "wire/certificate.h"

namespace unclone::diff {
namespace {

/// The spots of one medium, as their positions in the answer, by their offsets.
using SpotsByOffset = std::multimap<std::uint64_t, std::size_t>;
/// The spots that a file has, as their positions in the answer and their offsets in the file.
using SpotsInFile = std::vector<std::pair<std::size_t, std::uint64_t>>;

Result<SpotsInFile> spots_in(const ListedFile& file, const SpotsByOffset& spots) {
  SpotsInFile found;
  for (const Run& run : TRY(file.system->runs(file.number))) {
    for (auto spot = spots.lower_bound(run.on_medium);
         spot != spots.end() && spot->first - run.on_medium < run.in_file.length; ++spot) {
      const std::uint64_t in_file = run.in_file.offset + (spot->first - run.on_medium);
      if (in_file < file.size) found.emplace_back(spot->second, in_file);
    }
  }
  return found;
}

/// A key of the user's own in that place has no such certificate, or one from an authority.
Result<bool> has_own_certificate(const ListedFile& key_file, const FileList& list) {
  const auto certificate_file = list.find(wire::kSnakeoilCertificate);
  if (certificate_file == list.end()) return false;
  const std::string text = TRY(key_file.read_all()) + TRY(certificate_file->second.read_all());
  const std::unique_ptr<BIO, void (*)(BIO*)> both(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_vfree);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const std::unique_ptr<EVP_PKEY, void (*)(EVP_PKEY*)> key(
      PEM_read_bio_PrivateKey(both.get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  const std::unique_ptr<X509, void (*)(X509*)> certificate(
      PEM_read_bio_X509(both.get(), nullptr, no_password, nullptr), X509_free);
  return key && certificate && X509_verify(certificate.get(), key.get()) == 1;
}

/// "a/b.py" for "a/__pycache__/b.cpython-311.pyc", and otherwise the path itself.
std::string source_code_of(const std::string& path) {
  constexpr std::string_view kCache = "/__pycache__/";
  const std::size_t cache = path.rfind(kCache);
  if (cache == std::string::npos || !path.ends_with(".pyc")) return path;
  const std::size_t name = cache + kCache.size();
  return fmt::format("{}/{}.py", path.substr(0, cache),
                     path.substr(name, path.find('.', name) - name));
}

class FileSearch {
 public:
  FileSearch(std::span<const FileList> lists, PackageRecords records)
      : lists_(lists), records_(std::move(records)), doubted_(lists.size()) {
    for (std::size_t medium = 0; medium < lists.size(); ++medium)
      folders_.emplace_back(lists[medium], doubted_[medium]);
  }

  Result<void> search(std::size_t medium, const SpotsByOffset& spots, std::span<Location> answer) {
    std::map<std::string, SpotsInFile> found;
    for (const auto& [path, file] : lists_[medium]) {
      SpotsInFile own = TRY(spots_in(file, spots));
      if (own.empty()) continue;
      found.emplace(path, std::move(own));
      doubted_[medium].insert(path);
    }
    for (const auto& [path, own] : found) {
      const Source source = TRY(source_of(medium, path));
      for (const auto& [index, in_file] : own) {
        // A file with several names is a package's if it is so by one of them.
        if (answer[index].path.empty() || source == Source::package ||
            answer[index].source == Source::snakeoil) {
          answer[index] = {path, in_file, lists_[medium].at(path).size, source};
        }
      }
    }
    return {};
  }

 private:
  Result<Source> source_of(std::size_t medium, const std::string& path) {
    if (path == wire::kSnakeoilKey &&
        TRY(has_own_certificate(lists_[medium].at(path), lists_[medium])))
      return Source::snakeoil;
    const std::string source = source_code_of(path);
    for (std::size_t lower = medium + 1; lower-- > 0;) {
      const auto file = lists_[lower].find(source);
      if (file == lists_[lower].end()) continue;
      if (TRY(records_.have(source, file->second)) || TRY(folders_[lower].have(source)))
        return Source::package;
      break;
    }
    return Source::unknown;
  }

  std::span<const FileList> lists_;
  PackageRecords records_;
  std::vector<std::set<std::string>> doubted_;
  std::vector<UnpackedFolders> folders_;
};

}  // namespace

Result<std::vector<Location>> locate(std::span<Medium> media, std::span<const Spot> spots) {
  std::vector<SpotsByOffset> wanted;
  for (std::size_t index = 0; index < spots.size(); ++index) {
    wanted.resize(std::max(wanted.size(), spots[index].medium + 1));
    wanted[spots[index].medium].emplace(spots[index].offset, index);
  }
  // Those above the highest spot need not be read.
  std::vector<std::unique_ptr<FileSystem>> systems;
  std::vector<FileList> lists;
  for (Medium& medium : media.first(std::min(media.size(), wanted.size()))) {
    systems.push_back(TRY(open_file_system(medium)));
    lists.push_back(TRY(list_files(*systems.back())));
  }
  FileSearch search(lists, TRY(PackageRecords::read(lists)));
  std::vector<Location> answer(spots.size());
  for (std::size_t medium = 0; medium < lists.size(); ++medium) {
    if (!wanted[medium].empty()) TRY(search.search(medium, wanted[medium], answer));
  }
  return answer;
}

}  // namespace unclone::diff
