// OpenSSL inside a program that has no hooks, such as a static one. Nothing renews its generators,
// and there is no telling whether it has drawn.
#include <notes.h>

#include "finders/finders.h"
#include "inspect/constants.h"
#include "inspect/draws.h"
#include "inspect/program_file.h"

namespace unclone::finders {

void find_openssl_inside(const FrozenProcess& process, Generators& generators) {
  if (generators.covered.contains("program") ||
      inspect::find_among_hooks_variables(process, notes::DrawTable::kMark)) {
    return;
  }
  for (const inspect::Module& module : process.modules) {
    if (module.first.name != process.program.native()) continue;
    const bool has_openssl = inspect::remembered(module, [&] {
      // Go's programs are large, and those without C code have no tables for unwinding it.
      const inspect::ProgramFile file(process.open_file(module.first));
      if (file.has(".go.buildinfo") && !file.has(".eh_frame")) return false;
      // In two parts, or the agent's own children would have it.
      const std::string name = std::string("OpenSSL NIST SP") + " 800-90A DRBG";
      return inspect::has_constant(process, module, name);
    });
    if (has_openssl) generators.note_cryptographic_gap("it has OpenSSL inside");
  }
}

}  // namespace unclone::finders
