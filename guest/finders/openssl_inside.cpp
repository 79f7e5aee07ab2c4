// OpenSSL inside a program that has no hooks, such as a static one. Nothing renews its generators,
// and there is no telling whether it has drawn.
#include "finders/finders.h"
#include "inspect/constants.h"
#include "inspect/program_file.h"
#include "inspect/remembered.h"

namespace unclone::finders {

void find_openssl_inside(const FrozenProcess& process, Generators& generators) {
  if (generators.has_hooks || generators.covered.contains("program")) return;
  for (const inspect::Module& module : process.modules) {
    if (module.first.name != process.program.native()) continue;
    const bool has_openssl = inspect::remembered(process, module, [&] {
      // Go's programs are large, and those without C code have no tables for unwinding it.
      const inspect::ProgramFile file(process.open_file(module.first));
      if (file.has(".go.buildinfo") && !file.has(".eh_frame")) return false;
      return inspect::has_constant(process, module, "OpenSSL NIST SP 800-90A DRBG");
    });
    if (has_openssl) generators.note_cryptographic_gap("it has OpenSSL inside");
  }
}

}  // namespace unclone::finders
