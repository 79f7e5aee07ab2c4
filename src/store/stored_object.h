// An open object, and the fetching and checking of its chunks.
#pragma once

#include <span>

#include "store/vault.h"

namespace unclone::store {

enum class Reading : std::uint8_t { in_parallel, in_order, past_the_cache };

class StoredObject {
 public:
  using WindowSink = std::function<Result<void>(const Window&, std::string_view pages)>;

  StoredObject(std::shared_ptr<Vault> vault, std::string name, Inventory inventory,
               Contents contents)
      : vault_(std::move(vault)),
        name_(std::move(name)),
        contents_(std::move(contents)),
        inventory_(std::make_shared<const Inventory>(std::move(inventory))) {}

  const std::string& name() const { return name_; }
  const Contents& contents() const { return contents_; }
  /// A collection may move chunks, and it is then loaded again.
  std::shared_ptr<const Inventory> inventory() const;

  Result<void> read(std::vector<Window> windows, Reading how, const WindowSink& sink);

 private:
  struct Progress {
    std::span<const Window> rest;
    /// The error is the sink's, so it says nothing about the store.
    bool sink_failed = false;
  };

  Result<void> read_with_retries(std::span<const Window> windows, Reading how,
                                 const WindowSink& sink);
  /// Takes at least one window off `progress.rest`, with at most one request.
  Result<void> read_some(const Inventory& positions, Progress& progress, Reading how,
                         const WindowSink& sink);
  Result<std::string> open(const Inventory& positions, const Window& window,
                           std::string_view stored) const;
  Result<void> reload();

  std::shared_ptr<Vault> vault_;
  std::string name_;
  Contents contents_;
  mutable std::mutex mutex_;
  std::shared_ptr<const Inventory> inventory_;
};

}  // namespace unclone::store
