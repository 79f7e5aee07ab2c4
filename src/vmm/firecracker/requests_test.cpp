#include "vmm/firecracker/requests.h"

#include <nlohmann/json.hpp>

#include "base/text/units.h"
#include "support/testing.h"

namespace unclone::vmm::firecracker {
namespace {

constexpr Version kRecentRelease{1, 16, 1};

Machine machine_with_layers(std::size_t count) {
  return {.size = {2, 512 * kMiB}, .layers = std::vector<Path>(count, "/home/layers/a")};
}

/// The bodies of a boot's requests, by their paths.
nlohmann::json boot_bodies(Version version, const Machine& machine = machine_with_layers(1)) {
  nlohmann::json bodies;
  for (const Request& request : must(boot_requests(version, machine, {7, 52}, "more=1"))) {
    bodies[request.path] = nlohmann::json::parse(request.body);
  }
  return bodies;
}

std::string boot_line(Version version, const Machine& machine = machine_with_layers(1)) {
  return boot_bodies(version, machine)["/boot-source"]["boot_args"];
}

TEST(FirecrackerRequests, TheBootArgumentsLeaveAcpiOn) {
  for (const Version version : {kOldest, kWithVmgenid, kWithPci, kRecentRelease}) {
    const std::string line = boot_line(version);
    EXPECT_THAT(line, HasSubstr("init_on_free=1"));
    // acpi=off, acpi=noirq, noapic and nolapic would each take vmgenid's interrupt away.
    for (const char* word : {"acpi", "apic"}) EXPECT_THAT(line, testing::Not(HasSubstr(word)));
  }
}

TEST(FirecrackerRequests, AGuestBootsWithoutVmxAndSvm) {
  EXPECT_EQ(boot_bodies(kOldest)["/cpu-config"], nlohmann::json::parse(R"({"cpuid_modifiers": [
      {"leaf": "0x1", "subleaf": "0x0", "flags": 0,
       "modifiers": [{"register": "ecx", "bitmap": "0bxxxxxxxxxxxxxxxxxxxxxxxxxx0xxxxx"}]},
      {"leaf": "0x80000001", "subleaf": "0x0", "flags": 0,
       "modifiers": [{"register": "ecx", "bitmap": "0bxxxxxxxxxxxxxxxxxxxxxxxxxxxxx0xx"}]}]})"));
}

TEST(FirecrackerRequests, TheAgentIsToldTheAddressThatIsDialled) {
  EXPECT_EQ(boot_bodies(kRecentRelease)["/vsock"]["guest_cid"], 7);
  EXPECT_THAT(boot_line(kRecentRelease), HasSubstr(" unclone.vsock_port=52 "));
  EXPECT_THAT(boot_line(kRecentRelease), testing::EndsWith(" more=1"));
}

TEST(FirecrackerRequests, NoPathOfTheHomeCanGetIntoASnapshot) {
  const nlohmann::json bodies = boot_bodies(kRecentRelease, machine_with_layers(2));
  EXPECT_THAT(bodies.dump(), testing::Not(HasSubstr("/home")));
  EXPECT_EQ(bodies["/drives/disk0"]["path_on_host"], disk::kDiskFile);
  EXPECT_EQ(bodies["/drives/disk0"]["is_read_only"], false);
  EXPECT_EQ(bodies["/drives/disk2"]["path_on_host"], layer_link(2));
  EXPECT_EQ(bodies["/drives/disk2"]["is_read_only"], true);
  EXPECT_FALSE(bodies.contains("/drives/disk3"));
  EXPECT_FALSE(boot_bodies(kRecentRelease, machine_with_layers(0)).contains("/drives/disk0"));
}

TEST(FirecrackerRequests, NewerFeaturesAreAskedForOnlyWhereTheyExist) {
  EXPECT_EQ(boot_bodies({1, 14})["/balloon"]["free_page_reporting"], true);
  EXPECT_FALSE(boot_bodies({1, 13, 2}).contains("/balloon"));

  EXPECT_THAT(boot_line({1, 16}), HasSubstr("clocksource=kvm-clock"));
  EXPECT_THAT(boot_line({1, 15, 1}), HasSubstr("clocksource=tsc"));
  EXPECT_THAT(must(load_request({1, 16}, true)).body, HasSubstr(R"("clock_realtime":true)"));
  EXPECT_THAT(must(load_request({1, 16}, false)).body, testing::Not(HasSubstr("clock_realtime")));
  EXPECT_THAT(complaint(load_request({1, 15, 1}, true)), HasSubstr("needs Firecracker 1.16"));
}

TEST(FirecrackerRequests, ManyLayersGoOnPciOrAreRefused) {
  EXPECT_FALSE(must(needs_pci({1, 12}, machine_with_layers(12))));
  EXPECT_THAT(boot_line({1, 13}, machine_with_layers(12)), HasSubstr("pci=off"));
  EXPECT_THAT(boot_line({1, 13}, machine_with_layers(13)), testing::Not(HasSubstr("pci=off")));
  EXPECT_EQ(complaint(needs_pci({1, 12}, machine_with_layers(13))),
            "with that of the kernel's modules, the template has 13 layers; more than 12 need "
            "Firecracker 1.13");
}

TEST(FirecrackerRequests, TooManyCpusAreTheCallersFault) {
  EXPECT_TRUE(boot_requests(kRecentRelease, {.size = {32, kGiB}}, {}, ""));
  EXPECT_EQ(boot_requests(kRecentRelease, {.size = {33, kGiB}}, {}, "").error().fault,
            Fault::invalid);
}

TEST(FirecrackerRequests, ARestoreTakesThisHostsRatesAndNotTheSnapshots) {
  Machine machine = machine_with_layers(1);
  machine.network_rate = 5000;
  EXPECT_TRUE(rate_requests(machine, {0, 5000}).empty());

  const std::vector<Request> requests = rate_requests(machine, {100, 0});
  ASSERT_EQ(requests.size(), 3);
  EXPECT_EQ(requests[1].path, "/drives/disk1");
  EXPECT_EQ(nlohmann::json::parse(requests[1].body)["rate_limiter"]["bandwidth"]["size"], 0);
  const auto network = nlohmann::json::parse(requests[2].body);
  EXPECT_EQ(network["tx_rate_limiter"]["bandwidth"].dump(), R"({"refill_time":1000,"size":5000})");
  EXPECT_EQ(network["rx_rate_limiter"], network["tx_rate_limiter"]);
}

TEST(FirecrackerVersion, ItIsFoundAmongLogLinesAndComparedByNumber) {
  EXPECT_EQ(find_version("log 1.2.3\nFirecracker v1.16.1\n\nexiting", "Firecracker v"),
            kRecentRelease);
  EXPECT_EQ(find_version("Firecracker v1.17.0-dev\r\n", "Firecracker v"), (Version{1, 17, 0}));
  EXPECT_GT((Version{1, 10, 0}), (Version{1, 9, 1}));
  for (const char* output : {"", "v1.2", "v1.2.x", "QEMU 7.2.0", "v99999999999.0.0"}) {
    EXPECT_EQ(find_version(output, "v"), std::nullopt) << output;
  }
}

}  // namespace
}  // namespace unclone::vmm::firecracker
