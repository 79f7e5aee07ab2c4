#include "agent/volumes/relay.h"

#include <unistd.h>

#include <algorithm>

#include "inspect/memory_reader.h"

namespace unclone::agent {

using inspect::value_in;

void Relay::forget_host() {
  is_attached_ = false;
  for (Slot& slot : slots_) slot.call.reset();
}

Result<wire::VolumesAttached> Relay::attach(const wire::AttachVolumes& request) {
  const auto is_among = [](const Mounts& mounts, const std::shared_ptr<VolumeMount>& mount) {
    return std::ranges::count(mounts, mount) != 0;
  };
  Mounts mounts;
  wire::VolumesAttached attached{window_.physical_pages, {}, window_.end_of_memory};
  for (const wire::VolumeMount& wanted : request.mounts) {
    const auto old = std::ranges::find(mounts_, wanted, &VolumeMount::wanted);
    if (old == mounts_.end() || (*old)->has_ended) {
      mounts.push_back(std::make_shared<VolumeMount>(TRY(VolumeMount::make(wanted))));
      continue;
    }
    for (const std::uint64_t node : (*old)->open_nodes()) {
      if (attached.open.size() < wire::kMostOpenNodes)
        attached.open.push_back({static_cast<std::uint32_t>(mounts.size()), node});
    }
    mounts.push_back(*old);
  }
  for (const auto& old : mounts_) {
    if (!is_among(mounts, old)) old->take_away(request.mounts);
  }
  mounts_ = std::move(mounts);
  for (Slot& slot : slots_) {
    if (slot.request && !is_among(mounts_, slot.request->mount)) slot.request.reset();
  }
  put_off_.remove_if([&](const PutOff& one) { return !is_among(mounts_, one.request.mount); });
  is_attached_ = true;
  return attached;
}

void Relay::serve(std::uint32_t call, const wire::ServeVolumes& request, Port& port) {
  if (request.slot >= slots_.size())
    return port.reply<wire::Done>(call, fail(Fault::invalid, "there is no such slot"));
  Slot& slot = slots_.at(request.slot);
  slot.call = call;
  if (!slot.request || (request.size == 0 && !request.later)) return;
  Request ended = *std::exchange(slot.request, std::nullopt);
  const std::span<char> room = window_.slot(request.slot);
  const std::string_view bytes(room.data(), room.size());
  if (request.later) {
    ended.pause = std::min(ended.pause * 2, 200ms);
    put_off_.push_back(
        {ended, std::string(bytes.substr(wire::kSlotNoteSize, ended.header.len)), ended.pause});
    return end_interrupted();
  }
  const std::size_t start = wire::start_of_answer(ended.header.len);
  slot.used = std::max(slot.used, std::min(start + request.size, bytes.size()));
  ended.mount->deliver(ended.header, bytes.substr(start, request.size), request.has_changed);
}

int Relay::watch(std::vector<pollfd>& fds) const {
  if (std::ranges::none_of(slots_, [](const Slot& slot) { return slot.call.has_value(); }))
    return -1;
  for (const auto& mount : mounts_) {
    if (!mount->has_ended) fds.push_back({mount->device.get(), POLLIN, 0});
  }
  const auto next =
      std::ranges::min_element(put_off_, {}, [](const PutOff& one) { return one.due.end(); });
  return next == put_off_.end() ? -1 : next->due.poll_timeout();
}

bool Relay::advance(Port& port) {
  bool is_idle = true;
  bool is_drained = false;
  for (std::size_t number = 0; number < slots_.size(); ++number) {
    Slot& slot = slots_.at(number);
    if (slot.call && !slot.request && !is_drained) is_drained = !fill(number);
    is_idle = is_idle && slot.call && !slot.request;
    if (!slot.call || !slot.request) continue;
    const auto mount = std::ranges::find(mounts_, slot.request->mount) - mounts_.begin();
    port.reply<wire::VolumeRequest>(
        *std::exchange(slot.call, std::nullopt),
        wire::VolumeRequest{static_cast<std::uint32_t>(mount), slot.request->header.len,
                            slot.request->is_last});
  }
  return is_idle;
}

bool Relay::fill(std::size_t slot) {
  const std::span<char> room = window_.slot(slot);
  std::ranges::fill(room.first(wire::kSlotNoteSize), '\0');
  // The kernel's come first: one of them may interrupt those that were put off.
  for (std::size_t tried = 0; tried < mounts_.size(); ++tried) {
    if (read_request(mounts_[next_mount_++ % mounts_.size()], slot)) return true;
  }
  const auto due =
      std::ranges::find_if(put_off_, [](const PutOff& one) { return one.due.passed(); });
  if (due == put_off_.end()) return false;
  std::ranges::copy(due->bytes, room.begin() + wire::kSlotNoteSize);
  Slot& filled = slots_.at(slot);
  filled.used = std::max(filled.used, wire::kSlotNoteSize + due->bytes.size());
  filled.request = std::move(due->request);
  put_off_.erase(due);
  return true;
}

bool Relay::read_request(const std::shared_ptr<VolumeMount>& mount, std::size_t slot) {
  const std::span<char> room = window_.slot(slot).subspan(wire::kSlotNoteSize);
  while (!mount->has_ended) {
    const ssize_t got = ::read(mount->device.get(), room.data(), room.size());
    if (got < 0 && errno == ENODEV) mount->has_ended = true;
    if (got <= 0) return false;
    const std::string_view bytes(room.data(), got);
    Slot& filled = slots_.at(slot);
    filled.used = std::max(filled.used, wire::kSlotNoteSize + bytes.size());
    Request request{mount, value_in<fuse_in_header>(bytes, 0)};
    if (request.header.opcode == FUSE_INTERRUPT) {
      interrupt(*mount, value_in<fuse_interrupt_in>(bytes, sizeof request.header).unique);
    } else if (mount->sift(request.header, request.is_last)) {
      filled.request = std::move(request);
      return true;
    }
  }
  return false;
}

/// A freeze interrupts too. A wait for a lock ends, and the kernel starts it again after the thaw.
/// All else is soon answered anyway.
void Relay::interrupt(const VolumeMount& mount, std::uint64_t unique) {
  const auto mark = [&](Request& request) {
    const std::uint32_t opcode = request.header.opcode;
    if (request.mount.get() == &mount && request.header.unique == unique)
      request.is_interrupted = opcode == FUSE_SETLK || opcode == FUSE_SETLKW;
  };
  for (Slot& slot : slots_) {
    if (slot.request) mark(*slot.request);
  }
  for (PutOff& one : put_off_) mark(one.request);
  end_interrupted();
}

void Relay::end_interrupted() {
  put_off_.remove_if([](const PutOff& one) {
    if (one.request.is_interrupted) one.request.mount->answer_with(one.request.header, EINTR);
    return one.request.is_interrupted;
  });
}

void Relay::wipe_slots() {
  for (std::size_t number = 0; number < slots_.size(); ++number)
    wipe(window_.slot(number).first(std::exchange(slots_.at(number).used, 0)));
  // A capture that copies pages while the guest runs can miss a write that came from outside.
  for (std::size_t at = 0; at < wire::kNotebookSize; at += wire::kWindowPage) {
    volatile char& byte = window_.bytes[at];
    byte = byte;
  }
}

}  // namespace unclone::agent
