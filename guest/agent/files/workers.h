// Work on the guest's files. A file system with a server, as FUSE and NFS have, may keep its caller
// waiting for ever. So while the guest has one, each piece of work gets a thread of its own.
#pragma once

#include <functional>
#include <map>

#include "agent/files/transfer_table.h"
#include "agent/mailbox.h"
#include "base/deadline.h"

namespace unclone::agent {

class FileWorkers {
 public:
  /// What is left to do on the agent's own thread.
  using Ending = std::function<void()>;
  using Work = std::function<Ending(TransferTable&)>;

  /// The work of one transfer is done in order, and with the same table. It may keep no descriptor
  /// elsewhere, and use none of the agent's.
  Result<void> run(std::optional<std::uint64_t> transfer, Work work);
  /// For work that looks at paths and opens no plain file. It may use the agent's descriptors.
  Result<void> look(std::function<Ending()> work);

  /// When this is readable, `finish` has endings to run.
  pollfd interest() const { return done_.interest(); }
  void finish();
  /// Waits for all the work that has not yet taken that long.
  void settle(Milliseconds longest);

  /// Ends the transfers, and drops the endings of what is under way.
  void abandon_all();
  /// Not while the workload is frozen: closing a file may wait for the program that serves it.
  void drop_abandoned() { abandoned_.clear(); }

 private:
  struct Queue;
  struct Worker {
    std::shared_ptr<Queue> queue;
    std::optional<std::uint64_t> transfer;
    int unfinished = 0;
    Clock::time_point latest_work;
  };
  struct Done {
    std::uint64_t worker = 0;
    Ending ending;
    bool holds_files = false;
  };

  Result<void> start(std::optional<std::uint64_t> transfer, Work work, bool apart);
  static void give(Worker& worker, Work work);
  void serve(std::uint64_t number, Queue& queue, bool apart);

  /// Of the transfers that the agent's own thread does.
  std::unique_ptr<TransferTable> transfers_ = std::make_unique<TransferTable>();
  std::vector<std::unique_ptr<TransferTable>> abandoned_;
  std::map<std::uint64_t, Worker> workers_;
  std::uint64_t last_worker_ = 0;
  Tray<Done> done_;
};

}  // namespace unclone::agent
