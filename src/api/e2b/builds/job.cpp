#include "api/e2b/builds/job.h"

#include "api/e2b/builds/translation.h"
#include "api/e2b/builds/uploads.h"
#include "api/e2b/routes.h"
#include "oci/reference.h"
#include "templates/build_script.h"

namespace unclone::api::builder {
namespace {

class InstructionScript final : public templates::BuildScript {
 public:
  InstructionScript(const Definition& definition, Uploads uploads, Build& build)
      : definition_(&definition), uploads_(std::move(uploads)), build_(&build) {}

  Result<std::vector<image::Step>> write(image::Recipe& recipe,
                                         const image::Recipe& parent) override {
    Result<std::vector<image::Step>> steps = translation_.write(*definition_, recipe, parent);
    if (!steps) reach(SIZE_MAX);
    return steps;
  }
  std::size_t reusable_steps() const override { return translation_.unforced(); }
  Result<Fd> open_input(const std::string& digest) const override { return uploads_.open(digest); }
  void reach(std::size_t step) override {
    const std::vector<std::string>& stages = translation_.stages();
    build_->enter(stages.at(std::min(step, stages.size() - 1)));
  }

 private:
  const Definition* definition_;
  Uploads uploads_;
  Build* build_;
  Translation translation_;
};

/// For a recipe's `from`. Whatever the text is, it never names a file of the host.
Result<std::string> parent_of(const v1::Call& call, const Definition& definition) {
  const std::string& image = definition.from_image;
  // The SDKs' default. It has the same tools, and needs no registry.
  if (image == "e2bdev/base" || image == "e2bdev/base:latest")
    return std::string(image::kBaseTemplate);
  if (!image.empty()) return TRY(oci::Reference::parse("docker://" + image, "/")).text();
  std::string name = e2b::template_named(call, definition.from_template);
  TRY(TemplateReference::split(name).check());
  if (!image::is_image(name)) return name;
  // A template may be called "oci", and have a tag.
  return call.caller.tenant + '/' + name;
}

}  // namespace

Result<void> start_build(const v1::Call& call, const std::shared_ptr<Build>& build,
                         Definition definition) {
  const Result<std::string> from = parent_of(call, definition);
  const auto run = [context = static_cast<const Context&>(call), build,
                    by_owner = call.caller.rank == Rank::owner, from,
                    definition =
                        std::move(definition)](service::BuildQueue::Place& place) -> Result<void> {
    const Order& order = build->order();
    image::Recipe recipe = order.recipe;
    recipe.from = TRY(from);
    InstructionScript script(definition, {context.config.host, order.tenant}, *build);
    templates::BuildOptions options{.use_cache = !definition.force,
                                    .by_owner = by_owner,
                                    .progress = std::bind_front(&Build::tell, build)};
    options.id = order.id;
    options.tags = order.tags;
    options.script = &script;
    if (definition.login) options.secrets.emplace(templates::kRegistrySecret, *definition.login);
    return without_value(context.templates.build(place, recipe, std::move(options)));
  };
  const auto job = [build, run](service::BuildQueue::Place& place) {
    try {
      build->end(run(place));
    } catch (const std::exception& surprise) {
      build->end(fail(Fault::internal, "{}", surprise.what()));
    }
  };
  return build->begin([&] { return call.templates.start_build_job(build->order().tenant, job); });
}

}  // namespace unclone::api::builder
