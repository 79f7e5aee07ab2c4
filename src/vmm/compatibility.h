// Which hosts can run a snapshot's memory.
//
// A compatibility is stored text: a kind, and then its particulars, as in
// "qemu pc-q35-7.2 devices-2 kvm on AMD EPYC (25/1); version=7.2 7.0.ebx=219c07ab ...".
// A host needs the same kind and version, and at least the same features. The oldest snapshots have
// a kind alone. An imported snapshot's text is not trusted.
#pragma once

#include <optional>

#include "vmm/kvm_features.h"

namespace unclone::vmm {

/// The version is the VMM's, without its patch level. Firecracker has changed its saved state and
/// kept its format's number, and each version of QEMU has its own idea of the guest's processor.
std::string make_compatibility(std::string_view kind, std::string_view version,
                               const Features& features);

/// The back end, its devices, its accelerator and, on KVM, the processor's model.
std::string_view kind_of(std::string_view compatibility);
/// All that follows the kind.
std::string_view particulars_of(std::string_view compatibility);

/// Why a host with `ours` cannot run a snapshot with `theirs`, or nothing if it can.
std::optional<std::string> find_difference(std::string_view theirs, std::string_view ours);

/// What a guest needs once it has run on a host with `ours`, whose further features it may now use.
std::string after_running_on(std::string_view theirs, std::string_view ours);

}  // namespace unclone::vmm
