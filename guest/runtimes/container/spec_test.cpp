#include "container/spec.h"

#include "support/testing.h"

namespace unclone::runtimes::spec {
namespace {

constexpr std::string_view kPreloads = UNCLONE_PRELOADS(UNCLONE_HOOKS_IN_CONTAINER);

std::string amended(std::string text, Insertion (*plan)(std::string_view)) {
  const Insertion insertion = plan(text);
  return insertion.place ? text.insert(insertion.place - text.data(), insertion.text) : text;
}

TEST(ContainerSpec, OnlyTheProcessGetsTheVariable) {
  const std::string before =
      R"({"terminal":false, "args":["\"env\":[", "]}\\"], "user":{"env":["A=1"]},)"
      "\n\t\"env\" : [ \"A=]\"";
  EXPECT_EQ(amended(before + "]}", plan_variable),
            fmt::format(R"({},"LD_PRELOAD={}"]}})", before, kPreloads));
}

TEST(ContainerSpec, TheUsersPreloadsStayAndTheHooksAreAddedOnce) {
  const std::string once = amended(R"({"env":["LD_PRELOAD=/a.so","B=1"]})", plan_variable);
  EXPECT_EQ(once, fmt::format(R"({{"env":["LD_PRELOAD=/a.so:{}","B=1"]}})", kPreloads));
  EXPECT_EQ(amended(once, plan_variable), once);
}

TEST(ContainerSpec, AProcessKeepsItsOwnChoiceOfAuthorities) {
  const auto plan = [](std::string_view process) { return plan_trust(process, kTrustEntries[0]); };
  EXPECT_EQ(amended(R"({"env":["MY_SSL_CERT_FILE=1"]})", plan),
            R"({"env":["MY_SSL_CERT_FILE=1","SSL_CERT_FILE=/dev/unclone/trusted.crt"]})");
  for (const char* process : {R"({"env":["SSL_CERT_FILE=/own"]})", R"({"env":[]})"})
    EXPECT_EQ(amended(process, plan), process);
}

TEST(ContainerSpec, WhatCannotHaveTheHooksIsLeftAlone) {
  for (const char* process : {"", "{}", R"({"env":[]})", R"({"env":null})", R"({"env":["A=1")",
                              R"({"env":["A=1","UNCLONE_HOOKS=off"]})"}) {
    EXPECT_EQ(amended(process, plan_variable), process);
  }
  const std::string own_dev = R"({"mounts":[{"destination":"/dev","type":"tmpfs"})";
  const std::string hosts_dev = own_dev + R"(,{"destination":"/dev","type":"bind"}]})";
  EXPECT_EQ(amended(hosts_dev, plan_mounts), hosts_dev);
  const std::string once = amended(own_dev + "]}", plan_mounts);
  EXPECT_TRUE(has_hooks(once));
  EXPECT_EQ(amended(once, plan_mounts), once);
}

}  // namespace
}  // namespace unclone::runtimes::spec
