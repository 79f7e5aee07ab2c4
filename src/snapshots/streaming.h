// Memory images that guests run on while they are still arriving from the store.
#pragma once

#include "base/id.h"
#include "config/settings.h"
#include "vmm/verified_image.h"

namespace unclone::snapshots {

/// The hidden command of this program that serves one image.
inline constexpr const char* kServeImageCommand = "serve-image";

/// Whether the settings ask for it, and this host can.
bool streams_images(const config::Settings& settings);

/// Starts a server, which lives on by itself for as long as anything uses the image.
Result<vmm::VerifiedImage> stream_image(const config::Settings& settings, const Secret& root_key,
                                        const MemoryId& id);

/// The server's side. Only the process that started it returns.
Result<void> serve_image();

}  // namespace unclone::snapshots
