// The rules of ObjectWriter. They also bound what an imported file can make a writer hold.
#pragma once

#include <set>
#include <string>

#include "base/io/sparse.h"

namespace unclone::store {

class PartRules {
 public:
  Result<void> begin_part(const std::string& name, std::uint64_t size);
  Result<void> add(Extent piece);

 private:
  std::set<std::string> names_;
  std::uint64_t size_ = 0;
  std::uint64_t end_ = 0;
  std::size_t gaps_ = 0;
};

}  // namespace unclone::store
