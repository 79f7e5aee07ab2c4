// unclone template build
#include "cli/commands.h"
#include "cli/local_host.h"
#include "sandbox/templates.h"

namespace unclone::cli {
namespace {

struct BuildArguments {
  std::string file;
};

Result<int> run_build(const BuildArguments& arguments) {
  const image::Recipe recipe = TRY(image::read_recipe(arguments.file));
  const catalog::Template built =
      TRY(sandbox::build_template(*TRY(open_local_host()), catalog::kOwner, recipe));
  TRY(print(built.name() + '\n'));
  return kSuccess;
}

}  // namespace

void declare_template(const Subcommand& unclone) {
  const Subcommand group = unclone.add_group("template", "Build, list and remove templates");
  const Subcommand build = group.add("build", "Build a template from its file, and print its name",
                                     "template build api.toml");
  build.text("file", build.runs(run_build).file, "The template's TOML file");
}

}  // namespace unclone::cli
