// unclone template build, ls, rm and pool
#include "api/v1/build_request.h"
#include "base/names.h"
#include "base/process/environment.h"
#include "base/text/toml_table.h"
#include "cli/build_upload.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/local_host.h"
#include "cli/secret_arguments.h"
#include "templates/templates.h"

namespace unclone::cli {
namespace {

struct TemplateArguments {
  std::string subject;
  std::string size;
  std::string tenant = catalog::kOwner;
};

struct BuildArguments {
  std::string file;
  std::string tenant;
  SecretArguments secrets;
  bool no_cache = false;
};

Result<std::string> build_here(const BuildArguments& arguments, const std::string& text,
                               const Json& secrets) {
  const std::string tenant = arguments.tenant.empty() ? catalog::kOwner : arguments.tenant;
  TRY(check_name("a tenant", tenant));
  const auto fields =
      TRY(api::v1::Fields::from({{"secrets", secrets}}, "the secrets", {"secrets"}));
  const templates::BuildOptions options{TRY(api::v1::read_build_secrets(fields)),
                                        !arguments.no_cache};
  const std::unique_ptr<daemon::Host> host = TRY(open_local_host());
  // It is read again, as only the host knows which rules of the network it would refuse.
  const image::Recipe recipe = TRY(image::parse_recipe(
      text, arguments.file,
      {.check_egress = std::bind_front(&vm::Network::check, &host->vms.network)}));
  return TRY(templates::build_template(host->repository, host->vms, tenant, recipe, options))
      .name();
}

Result<std::string> build_through_api(const BuildArguments& arguments, const std::string& text,
                                      const image::Recipe& recipe, const Json& secrets) {
  BuildUpload upload(api::to_text({{"file", text},
                                   {"file_name", arguments.file},
                                   {"secrets", secrets},
                                   {"cache", !arguments.no_cache}}),
                     TRY(files_to_send(recipe, Path(arguments.file).parent_path())));
  ApiCall call{"POST", {"templates"}, {{"tenant", arguments.tenant}}};
  call.upload = [&](std::span<char> room) { return upload.fill(room); };
  bool built = false;
  TRY(TRY(Client::connect()).follow(call, [&](const Json& line) {
    built = line.value("type", "") == "template";
    return built ? Result<void>() : show_log_line(line);
  }));
  if (!built) return fail(Fault::internal, "the build's log ended before the build did");
  return recipe.name;
}

Result<int> run_build(const BuildArguments& arguments) {
  const std::string text = TRY(read_toml_file(arguments.file));
  const image::Recipe recipe = TRY(image::parse_recipe(text, arguments.file));
  const Json secrets = TRY(arguments.secrets.to_json());
  const bool through_api = variable("UNCLONE_URL") || variable("UNCLONE_API_KEY");
  return finish(print(TRY(through_api ? build_through_api(arguments, text, recipe, secrets)
                                      : build_here(arguments, text, secrets)) +
                      '\n'));
}

Result<int> list_templates(const Target& arguments) {
  return print_all({"templates"}, arguments.json,
                   {"name", "tenant", "generation", "public", "cpus", "memory_mib", "pool",
                    "healthy", "created_at"});
}

Result<int> run_pool(const TemplateArguments& arguments) {
  const std::uint32_t size =
      TRY(about("size", parse_count(arguments.size, 0, image::kLargestPool)));
  return finish(ask_daemon({"PUT",
                            {"templates", arguments.subject, "pool"},
                            {{"tenant", arguments.tenant}},
                            {{"size", size}}}));
}

}  // namespace

void declare_template(const Subcommand& unclone) {
  const Subcommand group = unclone.add_group("template", "Build, list and remove templates");
  const Subcommand build = group.add("build", "Build a template from its file, and print its name",
                                     "template build api.toml");
  BuildArguments& built = build.runs(run_build);
  build.text("file", built.file, "The template's TOML file");
  build.text("--tenant", built.tenant, "Whose template it is");
  build.list("--secret", built.secrets.entries,
             "NAME=@FILE or NAME=env:VARIABLE, for the steps that name it; 'registry' is "
             "USER:PASSWORD for the image");
  build.flag("--no-cache", built.no_cache, "Run every step, even one that has not changed");

  const Subcommand ls = group.add("ls", "List templates", "template ls");
  ls.flag("--json", ls.runs(list_templates).json, "Print JSON");

  const Subcommand rm =
      group.add("rm", "Remove templates; their sandboxes run on", "template rm api");
  Targets& removed = deletes_from(rm, "templates");
  rm.list("names", removed.ids, "The templates");
  rm.text("--tenant", removed.tenant, "Whose templates they are");

  const Subcommand pool =
      group.add("pool", "Keep clones of a template ready", "template pool base 4");
  TemplateArguments& pooled = pool.runs(run_pool);
  pool.text("name", pooled.subject, "The template");
  pool.text("size", pooled.size, "How many");
  pool.text("--tenant", pooled.tenant, "Whose template it is");
}

}  // namespace unclone::cli
