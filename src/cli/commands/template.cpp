// unclone template build, ls, builds, tag, untag, rm and pool
#include "api/v1/build_request.h"
#include "base/names.h"
#include "base/process/environment.h"
#include "base/text/toml_table.h"
#include "cli/build_upload.h"
#include "cli/commands.h"
#include "cli/listing.h"
#include "cli/local_host.h"
#include "cli/secret_arguments.h"
#include "image/context/dockerfile_paths.h"
#include "image/context/tar_stream.h"
#include "templates/templates.h"

namespace unclone::cli {
namespace {

struct TemplateArguments {
  std::string subject;
  std::string size;
  std::string tenant = catalog::kOwner;
};

struct TagArguments {
  std::string subject;
  std::vector<std::string> tags;
  std::string tenant;
  bool json = false;
};

struct BuildArguments {
  std::string source;
  std::string dockerfile;
  std::string name;
  std::vector<std::string> arguments;
  std::string target;
  std::size_t cpus = 0;
  std::string memory;
  std::string disk;
  std::string tenant;
  SecretArguments secrets;
  bool no_cache = false;
  bool verbose = false;
};

/// As in Docker, a name alone takes our variable, or else leaves the Dockerfile's default.
Result<std::vector<std::string>> read_build_arguments(const std::vector<std::string>& given) {
  std::vector<std::string> entries;
  for (const std::string& entry : given) {
    if (const std::size_t equals = entry.find('='); equals != std::string::npos) {
      entries.push_back(TRY(environment_entry(entry.substr(0, equals), entry.substr(equals + 1))));
    } else {
      std::ranges::copy_if(own_environment(), std::back_inserter(entries),
                           [&](const std::string& own) { return own.starts_with(entry + '='); });
    }
  }
  return entries;
}

Result<image::RecipeRequest> read_recipe_request(const BuildArguments& arguments) {
  image::RecipeRequest request;
  std::error_code ignored;
  if (!arguments.dockerfile.empty()) {
    request.dockerfile = arguments.dockerfile;
    request.context = arguments.source;
  } else if (std::filesystem::is_directory(arguments.source, ignored) ||
             image::is_named_as_dockerfile(arguments.source)) {
    request.dockerfile = arguments.source;
  } else {
    request.text = TRY(read_toml_file(arguments.source));
    request.file = arguments.source;
  }
  if (request.dockerfile && arguments.name.empty())
    return fail(Fault::invalid, "give --name for the template of a Dockerfile");
  if (!arguments.name.empty()) request.name = arguments.name;
  request.arguments = TRY(about("--build-arg", read_build_arguments(arguments.arguments)));
  if (!arguments.target.empty()) request.target = arguments.target;
  if (arguments.cpus != 0) request.cpus = arguments.cpus;
  if (!arguments.memory.empty())
    request.memory = TRY(about("--memory", parse_size(arguments.memory)));
  if (!arguments.disk.empty())
    request.disk = TRY(about("--disk", image::parse_disk(arguments.disk)));
  return request;
}

Result<std::string> build_here(const BuildArguments& arguments, const image::RecipeRequest& request,
                               const Json& secrets) {
  const std::string tenant = arguments.tenant.empty() ? catalog::kOwner : arguments.tenant;
  TRY(check_name("a tenant", tenant));
  const auto fields =
      TRY(api::v1::Fields::from({{"secrets", secrets}}, "the secrets", {"secrets"}));
  const templates::BuildOptions options{TRY(api::v1::read_build_secrets(fields)),
                                        !arguments.no_cache};
  const std::unique_ptr<daemon::Host> host = TRY(open_local_host());
  // It is read again, as only the host knows which rules of the network it would refuse.
  const image::Recipe recipe = TRY(image::make_recipe(
      request, {.check_egress = std::bind_front(&vm::Network::check, &host->vms.network)}));
  return TRY(templates::build_template(host->repository, host->vms, tenant, recipe, options))
      .name();
}

Json to_build_object(const image::RecipeRequest& request, const image::Recipe& recipe) {
  Json object = request.text ? Json{{"file", *request.text}, {"file_name", request.file.native()}}
                             : Json{{"dockerfile", kSentDockerfile}, {"context", kSentContext}};
  if (request.name) object["name"] = recipe.name;
  for (const std::string& entry : request.arguments)
    object["args"][entry.substr(0, entry.find('='))] = entry.substr(entry.find('=') + 1);
  if (request.target) object["target"] = *request.target;
  if (request.cpus) object["cpus"] = *request.cpus;
  if (request.memory) object["memory_mib"] = *request.memory / kMiB;
  if (request.disk) object["disk_mib"] = *request.disk / kMiB;
  return object;
}

Result<std::string> build_through_api(const BuildArguments& arguments,
                                      const image::RecipeRequest& request,
                                      const image::Recipe& recipe, const Json& secrets) {
  Json object = to_build_object(request, recipe);
  object["secrets"] = secrets;
  object["cache"] = !arguments.no_cache;
  image::TarStream upload(TRY(request.text ? files_to_send(recipe, request.file.parent_path())
                                           : dockerfile_to_send(recipe)),
                          api::to_text(object));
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
  const image::RecipeRequest request = TRY(read_recipe_request(arguments));
  const image::Recipe recipe = TRY(image::make_recipe(request));
  const Json secrets = TRY(TRY(arguments.secrets.with_dockers_forms()).to_json());
  if (arguments.verbose) show_every_detail();
  const bool through_api = variable("UNCLONE_URL") || variable("UNCLONE_API_KEY");
  return finish(print(TRY(through_api ? build_through_api(arguments, request, recipe, secrets)
                                      : build_here(arguments, request, secrets)) +
                      '\n'));
}

Result<int> list_templates(const Target& arguments) {
  return print_all({"templates"}, arguments.json,
                   {"name", "tenant", "generation", "public", "cpus", "memory_mib", "pool",
                    "healthy", "created_at"});
}

Result<int> list_builds(const TagArguments& arguments) {
  const Json builds = TRY(ask_daemon(
      {"GET", {"templates", arguments.subject, "builds"}, {{"tenant", arguments.tenant}}}));
  return print_list(builds.at("items"), arguments.json,
                    {"build", "tags", "generation", "cpus", "memory_mib", "healthy", "created_at"});
}

Result<int> run_tag(const TagArguments& arguments) {
  return print_item(TRY(ask_daemon({"POST",
                                    {"templates", arguments.subject, "tags"},
                                    {{"tenant", arguments.tenant}},
                                    {{"tags", arguments.tags}}})),
                    arguments.json, "build");
}

Result<int> run_untag(const TagArguments& arguments) {
  for (const std::string& tag : arguments.tags) {
    TRY(ask_daemon(
        {"DELETE", {"templates", arguments.subject, "tags", tag}, {{"tenant", arguments.tenant}}}));
  }
  return 0;
}

void declare_tags(const Subcommand& group) {
  const Subcommand builds =
      group.add("builds", "List a template's builds, with their tags", "template builds api");
  TagArguments& listed = builds.runs(list_builds);
  builds.text("name", listed.subject, "The template");
  builds.text("--tenant", listed.tenant, "Whose template it is");
  builds.flag("--json", listed.json, "Print JSON");

  const Subcommand tag =
      group.add("tag", "Move tags to a build, and print its ID", "template tag api v1");
  TagArguments& tagged = tag.runs(run_tag);
  tag.text("build", tagged.subject, "NAME, NAME:TAG or NAME:BUILD_ID");
  tag.list("tags", tagged.tags, "The tags; 'default' is the one that NAME alone means");
  tag.text("--tenant", tagged.tenant, "Whose template it is");
  tag.flag("--json", tagged.json, "Print JSON");

  const Subcommand untag =
      group.add("untag", "Remove tags; a build goes with its last one", "template untag api v1");
  TagArguments& untagged = untag.runs(run_untag);
  untag.text("name", untagged.subject, "The template");
  untag.list("tags", untagged.tags, "The tags");
  untag.text("--tenant", untagged.tenant, "Whose template it is");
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
  const Subcommand group = unclone.add_group("template", "Build, list, tag and remove templates");
  const Subcommand build =
      group.add("build", "Build a template from its file or a Dockerfile, and print its name",
                "template build api.toml");
  BuildArguments& built = build.runs(run_build);
  build.text("source", built.source,
             "A template's TOML file, a Dockerfile, or a Dockerfile's folder");
  build.text("--name", built.name, "The template's name, which a Dockerfile needs");
  build.text("-f,--file", built.dockerfile,
             "A Dockerfile from anywhere; the source is its context");
  build.list("--build-arg", built.arguments, "NAME=VALUE for an ARG, or NAME to pass on ours");
  build.text("--target", built.target, "The Dockerfile's stage, instead of its last");
  build.number("--cpus", built.cpus, 1, 64, "Instead of the file's, or 1");
  build.text("--memory", built.memory, "Instead of the file's, or 512MiB");
  build.text("--disk", built.disk, "Instead of the file's, or 8GiB");
  build.text("--tenant", built.tenant, "Whose template it is");
  build.list("--secret", built.secrets.entries,
             "NAME=@FILE, NAME=env:VARIABLE or Docker's id=NAME,src=FILE, for the steps that name "
             "it; 'registry' is "
             "USER:PASSWORD for the image");
  build.flag("--no-cache", built.no_cache, "Run every step, even one that has not changed");
  build.flag("-v,--verbose", built.verbose, "Show every line that the steps print");

  const Subcommand ls = group.add("ls", "List templates", "template ls");
  ls.flag("--json", ls.runs(list_templates).json, "Print JSON");

  declare_tags(group);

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
