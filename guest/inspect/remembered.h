// What is slow to learn of a program or a library, and the same in every process that has it.
#pragma once

#include <map>

#include "inspect/frozen_process.h"

namespace unclone::inspect {

/// Whether what was just read of the module is all there was to read. A process that ends or
/// unloads it in the meantime makes reads fail, and then it would seem to have no generator.
inline bool stayed_readable(const FrozenProcess& process, const Module& module) {
  return is_loaded(module, process.read) &&
         (!process.still_runs || process.open_file(module.first)(0, 1));
}

/// What `learn` gave when a module of this file was first seen, in any process. A process can forge
/// a fingerprint, so this may only say where to look, and never stands in for a proof.
/// `is_final` says whether that may be kept.
template <class Learn, class IsFinal>
auto& remembered(const FrozenProcess& process, const Module& module, const Learn& learn,
                 const IsFinal& is_final) {
  constexpr std::size_t kMostFiles = 4096;
  static std::map<std::size_t, decltype(learn())> known;
  static decltype(learn()) latest;
  if (const auto found = known.find(module.fingerprint); found != known.end()) return found->second;
  latest = learn();
  if (!is_final(latest) || !stayed_readable(process, module)) return latest;
  if (known.size() == kMostFiles) known.clear();
  return known.emplace(module.fingerprint, latest).first->second;
}

template <class Learn>
auto& remembered(const FrozenProcess& process, const Module& module, const Learn& learn) {
  return remembered(process, module, learn, [](const auto&) { return true; });
}

}  // namespace unclone::inspect
