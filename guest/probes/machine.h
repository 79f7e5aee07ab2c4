// What a program can read about the machine that it runs on.
#pragma once

#include <span>
#include <string>

#include "base/result.h"

namespace unclone::probes {

struct Reading {
  std::string_view name;
  Result<std::string> (*read)();
};

std::span<const Reading> machine_readings();

}  // namespace unclone::probes
