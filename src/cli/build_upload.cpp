#include "cli/build_upload.h"

#include <sys/stat.h>

#include <map>

#include "image/context/build_context.h"
#include "oci/image.h"

namespace unclone::cli {
namespace {

/// The source's path from the template file's folder. Empty if it lies outside.
std::optional<Path> name_to_send(const Path& source, const Path& top) {
  const Result<Path> name =
      image::name_within(source.lexically_normal().lexically_relative(top).native());
  return name ? std::optional("." / *name) : std::nullopt;
}

/// Each name once, and a folder before what is in it.
std::vector<image::TreeEntry> without_repeats(std::vector<image::TreeEntry> files) {
  std::map<Path, image::TreeEntry> by_name;
  for (const image::TreeEntry& entry : std::exchange(files, {})) {
    // A link that one copy finds inside its folder may be what another names, and follows.
    const auto [known, is_new] = by_name.emplace(entry.to, entry);
    if (!is_new && S_ISLNK(known->second.mode)) known->second = entry;
  }
  files.reserve(by_name.size());
  for (auto& [name, entry] : by_name) files.push_back(std::move(entry));
  return files;
}

}  // namespace

Result<std::vector<image::TreeEntry>> files_to_send(const image::Recipe& recipe,
                                                    const Path& folder) {
  std::error_code ignored;
  const Path top = std::filesystem::absolute(folder / ".", ignored).lexically_normal();
  std::vector<image::TreeEntry> files;
  std::vector<Path> sources;
  sources.reserve(recipe.copies.size() + 1);
  for (const image::Copy& copy : recipe.copies) sources.emplace_back(copy.from);
  if (image::is_dockerfile(recipe.from)) {
    const Path real_top = std::filesystem::canonical(top, ignored);
    const auto file = name_to_send(image::dockerfile_of(recipe), real_top);
    const auto context = name_to_send(recipe.docker.context, real_top);
    if (file && context) files = TRY(dockerfile_to_send(recipe, *file, *context));
  } else if (image::is_image(recipe.from)) {
    const oci::Reference image = TRY(oci::Reference::parse(recipe.from, folder));
    if (image.transport != oci::Reference::Transport::registry) sources.emplace_back(image.place);
  }
  for (const Path& source : sources) {
    if (const std::optional<Path> name = name_to_send(source, top))
      std::ranges::move(TRY(image::list_tree(source, *name)), std::back_inserter(files));
  }
  return without_repeats(std::move(files));
}

Result<std::vector<image::TreeEntry>> dockerfile_to_send(const image::Recipe& recipe,
                                                         const Path& file, const Path& context) {
  std::vector<image::TreeEntry> files = TRY(image::list_context(recipe, nullptr, context));
  files.push_back(TRY(image::list_tree(image::dockerfile_of(recipe), file)).front());
  // The daemon needs the patterns too, as other files than the context's are sent.
  if (const std::optional<Path> patterns = TRY(image::find_ignore_file(recipe, nullptr))) {
    const bool is_contexts = patterns->stem() == patterns->filename() && file != kSentDockerfile;
    const Path name =
        is_contexts ? context / patterns->filename() : Path(file.native() + ".dockerignore");
    files.push_back(TRY(image::list_tree(*patterns, name)).front());
  }
  return files;
}

}  // namespace unclone::cli
