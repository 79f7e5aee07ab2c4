// /run/unclone/generation: "<32 hex digits> <counter>", which tells a program that it was restored.
#include "renew/open_file.h"
#include "renew/step.h"

namespace unclone::renew {
namespace {

Result<Action> prepare_generation(const Census& /*census*/) {
  const OpenFile file = TRY(OpenFile::open(Path(kRunFolder) / "generation", 0444));
  return [file](const Renewal& renewal) {
    const wire::Generation& generation = *renewal.generation;
    return file.replace(generation.value + ' ' + std::to_string(generation.counter) + '\n');
  };
}

}  // namespace

const Step kGeneration{"generation", carries<&Renewal::generation>, prepare_generation};

}  // namespace unclone::renew
