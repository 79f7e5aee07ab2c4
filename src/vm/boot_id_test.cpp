#include "vm/boot_id.h"

#include "base/random.h"
#include "support/testing.h"

namespace unclone::vm {
namespace {

TEST(BootId, TheKernelsVariablesAreFoundInTheMapOfItsMemory) {
  EXPECT_EQ(must(parse_kernel_bss("100000000-13fffffff : System RAM\n"
                                  "  102c00000-102e72e3f : Kernel data\n"
                                  "  1036d9000-103bfffff : Kernel bss\n")),
            (Extent{0x1'036d'9000, 0x52'7000}));
}

TEST(BootId, AMapThatIsHiddenOrAbsurdIsRefused) {
  for (const std::string range : {"", "00000000-00000000", "2000-1000", "1000", "x-y",
                                  "0-ffffffffffffffff", "0-10000000000000000"}) {
    EXPECT_THAT(complaint(parse_kernel_bss(range + " : Kernel bss\n")), HasSubstr("/proc/iomem"));
  }
}

TEST(BootId, AUuidGivesBackItsBytes) {
  const std::string bytes = must(parse_uuid("00ff1020-3040-4a5b-8c6d-7e8f90a1b2c3"));
  EXPECT_EQ(to_uuid(bytes), "00ff1020-3040-4a5b-8c6d-7e8f90a1b2c3");
  for (const char* text : {"", "00ff1020", "00ff1020-3040-4a5b-8c6d-7e8f90a1b2cg"})
    EXPECT_THAT(complaint(parse_uuid(text)), HasSubstr("not a UUID"));
}

}  // namespace
}  // namespace unclone::vm
